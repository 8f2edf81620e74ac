"""Rooms that are renamed, taken off the list, retired, or junk."""

import pytest

from edge_daemon.config.spreadsheet import ListedRoom
from edge_daemon.hub import roster
from edge_daemon.hub.room import WatchedRoom
from edge_daemon.hub.roster import CannotRetire
from tests.rig.history import Recording
from tests.rig.hub import greeting, state
from tests.rig.parts import NOON

LAB = ListedRoom("lab", "The lab", "2", 8)


def restart(hub, folder, *listed, database=None):
    hub.stop()
    return Recording(folder, database, hub.clock.wall() + 100, listed=listed)


def described(hub):
    hub.recorder.write()
    return [(use.room, use.name, use.floor, use.capacity) for use in hub.use()]


def test_a_room_taken_off_the_list_is_gone_but_keeps_its_place_in_reports(tmp_path, database):
    (hub := Recording(tmp_path, database, listed=[LAB])).talk(60)
    for _ in range(2):
        hub = restart(hub, tmp_path, database=database)
        hub.send(*greeting(name="Its sensor's name"), retained=True)
        assert hub.shown() == []
        assert described(hub) == [("lab", "The lab", "2", 8)]


def test_a_room_taken_off_the_list_is_shown_until_its_sensor_stops(tmp_path):
    hub = restart(Recording(tmp_path, listed=[LAB]), tmp_path)
    hub.talk(60)
    assert hub.shown() == ["lab"] and described(hub) == [("lab", "The lab", "2", 8)]
    hub.clock.sleep(71)
    assert hub.shown() == []


def test_an_unlisted_room_keeps_its_name_through_a_start_without_the_broker(tmp_path):
    (hub := Recording(tmp_path)).send(*greeting(name="The lab"))
    hub.talk(60)
    hub = restart(hub, tmp_path)
    assert hub.site.rooms(lambda room: room.name) == ["The lab"]
    assert described(hub) == [("lab", "The lab", None, None)]


def test_a_retired_room_stays_away_until_its_sensor_runs_again(tmp_path):
    (hub := Recording(tmp_path)).talk(60)
    hub.clock.sleep(71)
    after, _, _ = hub.site.changes(WatchedRoom.describe)
    hub.site.retire("lab")
    assert hub.site.changes(WatchedRoom.describe, after)[1:] == (True, [])
    hub = restart(hub, tmp_path)
    hub.send(*greeting(300), retained=True)
    assert hub.shown() == [] and hub.in_use_s() == {NOON: 60}
    hub.talk(0)
    assert hub.site.rooms(lambda room: room.interval_s) == [300]


@pytest.mark.parametrize(
    ("room", "cause"), [("lab", "on the list"), ("busy", "still running"), ("x", "no such room")]
)
def test_a_room_that_cannot_be_retired_says_why(tmp_path, room, cause):
    (hub := Recording(tmp_path, listed=[LAB])).talk(20, room="busy")
    with pytest.raises(CannotRetire, match=cause):
        hub.site.retire(room)
    assert hub.shown() == ["lab", "busy"]


@pytest.mark.parametrize("restarted", [False, True])
def test_a_burst_of_junk_names_gives_way_to_real_rooms(tmp_path, monkeypatch, restarted):
    monkeypatch.setattr(roster, "MAX_ROOMS", 4)
    hub = Recording(tmp_path, listed=[LAB])
    for room in ("silent", "junk1", "junk2", "junk3"):
        hub.send(state(0, NOON), room=room)
    if restarted:
        hub = restart(hub, tmp_path, LAB)
    for _ in range(3):
        hub.talk(60, room="real")
    assert hub.shown() == ["lab", "silent", "junk1", "real"]


@pytest.mark.parametrize("sensor_first", [False, True])
def test_a_renamed_room_takes_over_its_history(tmp_path, database, sensor_first):
    (hub := Recording(tmp_path, database, listed=[LAB])).talk(300)
    hub.talk(300 * sensor_first, room="studio")
    for _ in range(2):
        hub = restart(hub, tmp_path, ListedRoom("studio", formerly="lab"), database=database)
        hub.send(*greeting(), retained=True)
        hub.talk(20)  # a sensor that still has the former id
    assert hub.shown() == ["studio"]
    assert hub.in_use_s("studio") == {NOON: 340 + 300 * sensor_first}
    assert [(use.room, use.hours_in_use) for use in hub.use()] == [
        ("studio", 0.18 if sensor_first else 0.09)
    ]
