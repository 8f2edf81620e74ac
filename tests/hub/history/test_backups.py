import shutil
import subprocess

import pytest

from edge_daemon.config.hub import HistorySettings
from edge_daemon.errors import HushcountError
from edge_daemon.hub.history.backups import back_up
from tests.rig.history import DAY_S, Recording
from tests.rig.hub import write_hub_config
from tests.rig.parts import NOON
from tests.rig.sensor import HUSHCOUNT


def restored(backup, folder):
    """The time in use that a hub finds in a copy of it."""
    (folder := folder / f"restored-{backup.stem}").mkdir()
    shutil.copy(backup, folder / "history.sqlite")
    return Recording(folder).in_use_s()


def run_for_days(hub, days):
    for _ in range(days):
        hub.talk(60)
        hub.upkeep.run_if_due()
        hub.clock.sleep(DAY_S - 60)


def backups(folder):
    return sorted((folder / "backups").iterdir())


def test_a_backup_and_a_plain_copy_made_while_the_hub_runs_are_whole(tmp_path):
    (hub := Recording(tmp_path)).talk(60)
    assert restored(hub.path, tmp_path) == {NOON: 60}
    config, copy = write_hub_config(tmp_path, 1883), tmp_path / "copy.sqlite"
    subprocess.run([*HUSHCOUNT, "hub", "--config", config, "--backup", copy], check=True)
    assert restored(copy, tmp_path) == {NOON: 60}


def test_a_backup_replaces_only_an_earlier_backup(tmp_path):
    (hub := Recording(tmp_path)).talk(60)
    settings = HistorySettings(str(hub.path))
    (notes := tmp_path / "notes.txt").write_text("mine")
    for target in (hub.path, notes, tmp_path):
        with pytest.raises(HushcountError, match="is no backup"):
            back_up(settings, target)
    with pytest.raises(HushcountError, match="folder exists"):
        back_up(settings, tmp_path / "absent/copy.sqlite")
    back_up(settings, copy := tmp_path / "copy.sqlite")
    hub.talk(60)
    back_up(settings, copy)
    assert restored(copy, tmp_path) == {NOON: 120} and notes.read_text() == "mine"


@pytest.mark.parametrize(
    ("database", "cause"), [("absent.sqlite", "no history at"), ("postgresql://db/hq", "pg_dump")]
)
def test_a_history_that_cannot_be_copied_is_named(tmp_path, monkeypatch, database, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(HushcountError, match=cause):
        back_up(HistorySettings(database), tmp_path / "copy.sqlite")
    assert not list(tmp_path.iterdir())


def test_three_daily_backups_are_kept_and_obey_keep_days(tmp_path):
    run_for_days(hub := Recording(tmp_path, keep_days=3), 6)
    assert [path.name for path in backups(tmp_path)] == [
        f"history-2027-01-0{day}.sqlite" for day in (3, 4, 5)
    ]
    days = [{round((s - NOON) / DAY_S) for s in restored(b, tmp_path)} for b in backups(tmp_path)]
    assert days == [{2, 3}, {2, 3, 4}, {2, 3, 4, 5}]
    assert not hub.warnings


def test_a_new_history_does_not_push_out_the_backups_of_a_lost_one(tmp_path):
    run_for_days(lost := Recording(tmp_path), 1)
    lost.stop()
    lost.path.unlink()
    run_for_days(hub := Recording(tmp_path, at=NOON + DAY_S), 4)
    assert restored(backups(tmp_path)[0], tmp_path) == {NOON: 60}
    assert "history-2026-12-31.sqlite goes further back" in hub.warnings[0]


def test_a_damaged_page_is_reported_and_reaches_no_backup(tmp_path):
    run_for_days(first := Recording(tmp_path), 1)
    with first.history.database.transaction() as connection:
        query = "SELECT rootpage FROM sqlite_master WHERE name = 'packed_quarters'"
        page = connection.exec_driver_sql(query).scalar()
    first.stop()
    with first.path.open("r+b") as file:
        file.seek(4096 * (page - 1))
        file.write(b"\xff" * 4096)
    (hub := Recording(tmp_path, at=NOON + DAY_S)).upkeep.run()
    assert "it is damaged" in hub.warnings[0]
    assert [restored(path, tmp_path) for path in backups(tmp_path)] == [{NOON: 60}]


def test_a_postgresql_dump_restores_whole(tmp_path, postgresql):
    Recording(tmp_path, first := postgresql.new_database()).talk(60)
    dump, second = tmp_path / "history.dump", postgresql.new_database()
    programs = postgresql.PROGRAMS
    subprocess.run([programs / "pg_dump", "--format=custom", f"--file={dump}", first], check=True)
    subprocess.run([programs / "pg_restore", f"--dbname={second}", dump], check=True)
    (hub := Recording(tmp_path, second)).talk(60, room="new")
    assert [(use.room, use.hours_in_use) for use in hub.use()] == [("lab", 0.02), ("new", 0.02)]
