"""Histories that release 0.3.0 wrote."""

import json
import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path
from zoneinfo import ZoneInfo

import psycopg
import pytest

from edge_daemon.config.spreadsheet import ListedRoom
from edge_daemon.hub.reports import usage
from tests.rig.history import DAY_S, Recording, summary
from tests.rig.parts import NOON

HERE = Path(__file__).parent
THEN = json.loads((HERE / "schema_1/report.json").read_text())
LISTED = [ListedRoom("board", "Zürich", "2", 12), ListedRoom("ghost", None, "1", 6)]


def execute(database, script):
    if database.startswith("postgresql"):
        with psycopg.connect(database) as connection:
            connection.execute(script)
    else:
        with closing(sqlite3.connect(database)) as connection:
            connection.executescript(script)


@pytest.fixture
def old(database):
    kind = "postgresql" if database.startswith("postgresql") else "sqlite"
    execute(database, (HERE / f"schema_1/{kind}.sql").read_text())
    return database


def assert_same_rows(now, then):
    """Later releases add fields."""
    assert [{key: new[key] for key in row} for new, row in zip(now, then, strict=True)] == then


def assert_same_report(hub):
    starts = [NOON + 900 * n for n in range(12)]
    hours, rooms = usage.report(hub.history, starts, NOON + DAY_S, ["ghost"])
    assert hours == THEN["hours"]
    assert_same_rows([vars(use) for use in rooms], THEN["rooms"])
    for room, then in THEN["timelines"].items():
        day = usage.timeline(hub.history, room, date(2026, 12, 31), ZoneInfo("UTC"))
        assert_same_rows([quarter for quarter in day if quarter["heard_s"]], then)


def test_the_report_and_the_numbers_are_the_same_after_the_migration(tmp_path, old):
    for _ in range(2):
        hub = Recording(tmp_path, old, NOON + DAY_S, listed=LISTED[::-1])
        assert_same_report(hub)
        numbers = dict(hub.site.rooms(lambda room: (room.listing.room, room.number)))
        assert numbers == {"board": 1, "ghost": 3, "annex": 4}  # huddle is off the list
        hub.stop()


def test_a_migrated_quarter_can_be_completed(tmp_path, old):
    hub, last = Recording(tmp_path, old, NOON + DAY_S, listed=LISTED), NOON + 11 * 900
    before = {quarter[0]: quarter[1:] for quarter in next(hub.history.of_site([last])).T.tolist()}
    hub.send(summary(165, 180, 15), room="board")
    assert hub.figures(last, "board")[:2] == (900, 900) and before[1][0] < 900
    after = {quarter[0]: quarter[1:] for quarter in next(hub.history.of_site([last])).T.tolist()}
    assert after == before | {1: list(hub.figures(last, "board"))}


def test_migrated_figures_expire_on_time(tmp_path, old):
    hub = Recording(tmp_path, old, NOON + 12 * 900, listed=LISTED, keep_days=1)
    execute(old, f"DELETE FROM packed_quarters WHERE start BETWEEN {NOON + 900} AND {NOON + 8100}")
    for seconds, kept in ((DAY_S - 13 * 900, True), (3 * 900, False)):
        hub.clock.sleep(seconds)
        hub.upkeep.run()
        assert (NOON in hub.history.starts()[0]) == kept


def test_a_migration_that_fails_leaves_the_history_as_it_was(tmp_path, old):
    execute(old, "CREATE TABLE disputed_quarters (in_the_way INTEGER)")
    hub = Recording(tmp_path, old, NOON + DAY_S, listed=LISTED)
    assert "already exists" in hub.recorder.problem
    execute(old, "DROP TABLE disputed_quarters")
    hub.recorder.write()
    assert_same_report(hub)


def test_a_history_of_version_1_opens_whole(tmp_path):
    execute(str(tmp_path / "history.sqlite"), (HERE / "history_1.sql").read_text())
    recording = Recording(tmp_path)
    assert recording.stored() == (900, 900, 2700, 3, 4)
    assert (recording.use()[0].hours_in_use, recording.use()[0].typical_group) == (0.5, 3)
