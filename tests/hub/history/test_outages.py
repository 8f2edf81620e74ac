"""A database that is locked, absent, deleted or odd."""

import shutil
import sqlite3
from contextlib import closing

import psycopg
import pytest

from edge_daemon.errors import HushcountError
from tests.rig.history import Recording
from tests.rig.hub import greeting
from tests.rig.parts import NOON


def lock(database):
    if database.startswith("postgresql"):
        (connection := psycopg.connect(database)).execute("LOCK TABLE quarters")
    else:
        (connection := sqlite3.connect(database)).execute("BEGIN IMMEDIATE")
    return closing(connection)


def test_what_waits_when_the_hub_stops_is_written_at_its_next_start(tmp_path, database):
    first = Recording(tmp_path, database)
    first.talk(60)
    with lock(database):
        first.talk(60, write=False)
        first.stop()
    assert "lock" in first.recorder.problem
    assert Recording(tmp_path, database, NOON + 200).in_use_s() == {NOON: 120}
    assert not list(tmp_path.glob("*unwritten*"))


def test_a_stop_that_can_save_nothing_fails_and_says_so(tmp_path):
    (hub := Recording(tmp_path / "absent")).talk(60)
    assert "don't stop the hub" in hub.warnings[0]
    with pytest.raises(HushcountError, match="1 room-quarters of history are lost"):
        hub.stop()


def test_a_hub_that_started_without_its_database_catches_up(tmp_path):
    hub = Recording(tmp_path, tmp_path / "disk/history.sqlite")
    hub.talk(60)
    assert "Check history.database" in hub.recorder.problem and hub.shown() == ["lab"]
    (tmp_path / "disk").mkdir()
    assert hub.in_use_s() == {NOON: 60} and hub.recorder.problem is None


@pytest.mark.parametrize("pattern", ["history.sqlite", "history.sqlite*"])
def test_a_history_deleted_under_the_hub_is_put_back(tmp_path, pattern):
    (hub := Recording(tmp_path)).talk(60)
    for path in tmp_path.glob(pattern):
        path.unlink()
    hub.talk(60)
    assert "was deleted" in hub.warnings[0]
    hub.stop()
    assert Recording(tmp_path).in_use_s() == {NOON: 120}


def test_a_history_replaced_under_the_hub_gets_the_new_figures(tmp_path):
    (hub := Recording(tmp_path)).talk(60)
    older = shutil.copy(hub.path, tmp_path / "older")
    hub.talk(100)
    shutil.move(older, hub.path)
    hub.talk(20)
    assert "was replaced" in hub.warnings[0]
    hub.stop()
    assert Recording(tmp_path).in_use_s() == {NOON: 80}


def test_postgresql_in_sql_ascii_holds_any_name(tmp_path, postgresql):
    hub = Recording(tmp_path, postgresql.new_database("SQL_ASCII"))
    hub.send(*greeting(name="Zürich 会議室"))
    hub.talk(60)
    assert [use.name for use in hub.use()] == ["Zürich 会議室"]


def test_postgresql_in_latin_1_works_until_a_name_does_not_fit(tmp_path, postgresql):
    hub = Recording(tmp_path, postgresql.new_database("LATIN1"))
    hub.send(*greeting(name="Zürich"))
    hub.talk(60)
    assert [use.name for use in hub.use()] == ["Zürich"]
    hub.send(*greeting(name="会議室"))
    hub.talk(60)
    assert "--encoding=UTF8" in hub.recorder.problem
    hub.send(*greeting(name="Zürich"))
    assert hub.in_use_s() == {NOON: 120}
