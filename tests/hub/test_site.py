import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_daemon.config.spreadsheet import ListedRoom
from edge_daemon.host.clock import SimulatedClock
from edge_daemon.hub import roster
from edge_daemon.hub.history.buffer import HistoryBuffer
from edge_daemon.hub.history.quarters import figures_of_state
from edge_daemon.hub.room import WatchedRoom
from edge_daemon.hub.site import Site
from edge_daemon.messages.faults import advice
from edge_daemon.messages.status import Availability, Heartbeat, Status
from edge_daemon.messages.summary import Summary
from edge_daemon.messages.topics import PAYLOADS
from tests.rig.hub import greeting, state, topic
from tests.rig.parts import NOON


class Watched:
    def __init__(self, *listed):
        self.clock, self.buffer = SimulatedClock(NOON), HistoryBuffer()
        self.site = Site(self.clock, map(ListedRoom, listed), self.buffer)
        self.site.set_connection(True, "")

    def send(self, *messages, room="lab", retained=False):
        for message in messages:
            self.site.take(topic(room, type(message)), message.encode(), retained)

    def sees(self, *fields):
        return tuple(self.site.rooms(WatchedRoom.describe)[0][field] for field in fields)


@pytest.fixture
def lab():
    return Watched("lab")


def test_a_listed_room_that_never_connected_is_shown_once_the_hub_hears_any_room(lab):
    assert lab.sees("health", "fix") == ("waiting", None)
    lab.send(*greeting(), room="other")
    assert lab.sees("health", "occupied", "since") == ("never_seen", None, None)


def test_a_sensors_faults_need_attention_only_while_it_runs(lab):
    status, online = greeting()
    faulty = replace(status, faults=("array_dead",), motion_working=True)
    lab.send(faulty, online, state(2, NOON))
    fix = advice("array_dead")
    assert lab.sees("health", "fix", "motion_working") == ("ok", fix, True)
    assert lab.sees("faults") == ([{"code": "array_dead", "advice": fix}],)
    lab.clock.sleep(100)
    assert lab.sees("health", "faults", "motion_working") == ("silent", [], None)
    lab.send(status, state(2, NOON + 100))
    assert lab.sees("health", "fix", "faults") == ("ok", None, [])


def test_a_retained_online_is_never_believed(lab):
    lab.send(*greeting(), state(0, NOON), Heartbeat(NOON), retained=True)
    assert lab.sees("health", "occupied") == ("waiting", None)
    lab.clock.sleep(71)
    assert lab.sees("health", "occupied") == ("silent", None)


@pytest.mark.parametrize("reason", ["paused", "no_signal"])
def test_a_retained_reason_is_not_believed_without_a_sign_of_life(lab, reason):
    lab.send(*greeting(reason=reason), retained=True)
    assert lab.sees("health", "reason") == ("waiting", None)
    lab.send(Heartbeat(NOON))
    assert lab.sees("reason") == (reason,)


def test_a_state_lapses_after_three_intervals(lab):
    lab.send(*greeting(60), state(0, NOON))
    lab.clock.sleep(190)
    assert lab.sees("health", "occupied") == ("ok", False)
    lab.clock.sleep(1)
    assert lab.sees("health", "occupied", "since") == ("silent", None, "2026-12-31T12:00:00Z")


def test_an_old_state_is_not_current_however_often_it_comes(lab):
    for _ in range(5):
        lab.clock.sleep(20)
        lab.send(*greeting(), state(0, 1_577_836_800))
    assert lab.sees("health", "occupied") == ("silent", None)
    assert not lab.buffer.drain()


@pytest.mark.parametrize(
    ("reason", "health"),
    [
        ("no_signal", "deaf"),
        ("no_microphone", "deaf"),
        ("something_new", "deaf"),
        ("quiet_hours", "resting"),
        ("paused", "resting"),
        ("stopped", "silent"),
    ],
)
def test_a_room_that_cannot_hear_is_unknown_at_once_and_says_why(lab, reason, health):
    lab.send(*greeting(), state(0, NOON), greeting(reason=reason)[0])
    assert lab.sees("health", "reason", "occupied") == (health, reason, None)
    assert (lab.sees("fix") == (None,)) == (health == "resting")


def test_a_will_or_a_lost_broker_makes_a_room_unknown_at_once(lab):
    lab.send(*greeting(), state(0, NOON), Availability(False))
    assert lab.sees("health", "reason", "occupied") == ("silent", None, None)
    lab.send(*greeting(), state(0, NOON))
    lab.site.set_connection(False, "")
    assert lab.sees("health", "occupied") == ("waiting", None)


def test_a_heartbeat_shows_a_room_alive_but_not_its_state(lab):
    lab.send(*greeting(), Heartbeat(NOON))
    assert lab.sees("health", "summaries_only", "occupied") == ("ok", True, None)
    lab.clock.sleep(71)
    assert lab.sees("health") == ("silent",)


def test_a_room_whose_retained_messages_were_dropped_is_not_called_silent(lab):
    lab.send(*greeting(), room="other")
    lab.clock.sleep(100)
    lab.send(Heartbeat(NOON + 100))
    assert lab.sees("health", "fix") == ("waiting", None)
    lab.send(greeting()[0])
    assert lab.sees("health") == ("ok",)


def test_a_sensor_that_died_in_its_quiet_hours_is_found_out(lab):
    lab.clock.sleep(100)
    lab.send(*greeting(reason="quiet_hours"), Heartbeat(NOON + 100))
    lab.clock.sleep(60)
    assert lab.sees("health") == ("resting",)
    lab.clock.sleep(60)
    assert lab.sees("health", "reason") == ("silent", None)


def test_clearing_its_retained_messages_retires_a_room_unless_it_is_listed(lab):
    for room in ("lab", "old"):
        lab.send(*greeting(), room=room)
    after, _, _ = lab.site.changes(WatchedRoom.describe)
    for room in ("lab", "old"):
        lab.site.take(topic(room, Status), b"")
    _, whole, rooms = lab.site.changes(WatchedRoom.describe, after)
    assert whole and [(room["room"], room["health"]) for room in rooms] == [("lab", "never_seen")]


def test_only_rooms_that_changed_are_told_again():
    watched = Watched("a", "b")
    watched.send(state(2, NOON), room="a")
    after, _, _ = watched.site.changes(WatchedRoom.describe)
    watched.send(state(2, NOON), room="b")
    after, whole, rooms = watched.site.changes(WatchedRoom.describe, after)
    assert not whole and [room["room"] for room in rooms] == ["b"]
    assert watched.site.changes(WatchedRoom.describe, after)[2] == []


def test_a_flood_of_new_rooms_stops_at_the_limit(lab, monkeypatch):
    monkeypatch.setattr(roster, "MAX_ROOMS", 3)
    for room in ("", "x" * 200, "a", "b", "c", "lab"):
        lab.send(state(2, NOON), room=room)
    assert lab.site.rooms(lambda room: (room.listing.room, bool(room.state))) == [
        (name, True) for name in ("lab", "a", "b")
    ]


GOOD = [state(3, NOON), greeting()[0], Summary(NOON - 900, NOON, 2, 3, 10, 15, 5, 15, 4)]
odd_values = st.none() | st.booleans() | st.integers(-1, 16) | st.floats() | st.text(max_size=3)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.data())
def test_no_payload_harms_another_room_or_gives_impossible_figures(data):
    watched = Watched("good")
    watched.send(state(3, NOON), room="good")
    watched.send(state(3, NOON - 10), room="other")
    for message in GOOD:
        fields = json.loads(message.encode())
        fields |= data.draw(st.dictionaries(st.sampled_from(list(fields)), odd_values, max_size=2))
        watched.site.take(topic("other", type(message)), json.dumps(fields).encode())
    kind = data.draw(st.sampled_from(list(PAYLOADS.values())))
    watched.site.take(topic("other", kind), data.draw(st.binary()))
    assert watched.sees("participants") == (3,)
    json.dumps(watched.site.rooms(WatchedRoom.describe), allow_nan=False)
    for part in watched.buffer.drain():
        heard_s, in_use_s, person_s, high_s, peak, high, *_ = part.account.figures
        assert 0 <= in_use_s <= heard_s <= 900
        # People are summed only over the time in which they could be counted.
        assert 0 <= (counted_s := part.account.figures.counted_s) <= in_use_s
        assert counted_s <= person_s <= peak * counted_s and peak <= high <= 10
        assert person_s <= high_s <= high * counted_s


def test_a_room_on_motion_alone_is_known_now_but_is_not_filed_as_heard(lab):
    lab.send(*greeting(reason="motion_only"))
    for _ in range(4):
        lab.send(unheard := replace(state(0, lab.clock.wall()), talkers=None, motion=False))
        lab.clock.sleep(20)
    fields = "health", "reason", "occupied", "talkers", "ventilate_for"
    assert lab.sees(*fields) == ("ok", "motion_only", False, None, 0)
    assert figures_of_state(unheard, 20).heard_s == 0
    lab.send(Availability(False))
    assert lab.sees(*fields) == ("silent", None, None, None, 10)


def test_a_sensors_own_capacity_stands_in_where_the_list_has_none(lab):
    status, online = greeting()
    lab.send(replace(status, capacity=4), online, state(3, NOON, high=None))
    assert lab.sees("capacity", "ventilate_for") == (4, 4)
    lab.send(Availability(False))
    assert lab.sees("health", "ventilate_for") == ("silent", 4)
