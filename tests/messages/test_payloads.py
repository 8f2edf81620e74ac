import json
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_daemon.limits import MAX_CAPACITY
from edge_daemon.messages.diagnostics import Diagnostics
from edge_daemon.messages.faults import Fault, advice
from edge_daemon.messages.payload import Unreadable
from edge_daemon.messages.state import MAX_SILENT_MINUTES, Basis, Occupancy, State
from edge_daemon.messages.status import REASONS, Availability, Heartbeat, Status
from edge_daemon.messages.summary import Summary
from edge_daemon.messages.topics import PAYLOADS, Topics, room_and_kind

NOON = 1_798_718_400
STATE = State(NOON, 3, Occupancy(4, 3, 6, True, 0, True, Basis.SEATS))
STATUS = Status("listening", "会議室", "0.3.0", "counter.onnx", 20, (Fault.MOTION_STUCK,), False)
SUMMARY = Summary(NOON, NOON + 900, 2.25, 4, 15, 15, 2.3, 15, 6)
RECORD = Diagnostics({"record": "resources", "time": "2026-12-31T12:00:00Z", "rss_mb": 48.5})
EXAMPLES = (STATE, STATUS, SUMMARY, RECORD, Availability(False), Heartbeat(NOON))
seeded = settings(derandomize=True, max_examples=100, database=None, deadline=None)


def altered(example, **changes):
    return json.dumps(json.loads(example.encode()) | changes).encode()


@pytest.mark.parametrize("example", EXAMPLES)
def test_a_payload_comes_back_as_it_was_sent(example):
    room, kind = room_and_kind(Topics("acme/floor 1", "hq", "lab").of(type(example)))
    assert (room, kind.decode(example.encode())) == ("lab", example)


def test_a_state_without_its_optional_fields_is_read():
    state = (
        b'{"time": "2026-12-31T12:00:00Z", "talkers": 3, "participants": 4, "participants_low": 3,'
        b' "participants_high": 6, "occupied": true, "silent_minutes": 0}'
    )
    assert State.decode(state) == replace(STATE, occupancy=replace(STATE.occupancy, basis=None))


def test_a_status_without_faults_or_with_a_later_releases_is_read():
    sent = json.loads(STATUS.encode())
    del sent["faults"], sent["motion_working"]
    assert Status.decode(json.dumps(sent).encode()).faults == ()
    assert Status.decode(altered(STATUS, faults=[{"code": "on_fire"}])).faults == ("on_fire",)


def test_every_fault_has_advice_of_its_own_and_status_carries_it():
    sent = json.loads(replace(STATUS, faults=tuple(Fault)).encode())["faults"]
    assert len({fault["advice"] for fault in sent} - {advice("on_fire")}) == len(Fault)


def test_unknown_fields_and_reasons_are_accepted():
    for example in (STATE, STATUS, SUMMARY):
        assert example.decode(altered(example, later={"a": [1]})) == example
    assert Status.decode(altered(STATUS, reason="on_fire")).reason == "on_fire"


@pytest.mark.parametrize(
    ("example", "changes"),
    [
        *((STATE, {"participants": bad}) for bad in (11, -1, True, 2.5, "3", None)),
        *((STATE, {"time": bad}) for bad in (NOON, "2026-12-31T12:00:00", "9999-01-01T00:00Z")),
        (STATE, {"occupied": 0}),
        (STATE, {"talkers": None}),
        (STATUS, {"reason": ["listening"]}),
        *((STATUS, {"faults": bad}) for bad in ("motion_stuck", ["motion_stuck"], [{}])),
        (STATUS, {"interval_s": float("inf")}),
        (STATUS, {"name": "x" * 5000}),
        (SUMMARY, {"mean": float("nan")}),
        (SUMMARY, {"minutes_heard": 16}),
        (SUMMARY, {"end": "2026-12-31T12:15:01Z"}),
        (SUMMARY, {"end": "2026-12-31T12:00:00Z"}),
    ],
)
def test_an_impossible_value_is_unreadable(example, changes):
    with pytest.raises(Unreadable):
        example.decode(altered(example, **changes))


@pytest.mark.parametrize("kind", PAYLOADS.values())
@pytest.mark.parametrize("payload", [b"", b"[" * 4000, b"\xff", b"null", b"{}", b"9" * 4000])
def test_rubbish_is_unreadable(kind, payload):
    with pytest.raises(Unreadable):
        kind.decode(payload)


@seeded
@given(st.none() | st.integers() | st.floats() | st.text() | st.lists(st.none(), max_size=1))
def test_no_value_in_any_field_raises_anything_else(value):
    for example in (STATE, STATUS, SUMMARY, RECORD):
        for key in json.loads(example.encode()):
            with suppress(Unreadable):
                example.decode(altered(example, **{key: value})).encode()


def test_text_is_made_fit_to_store_and_print():
    assert Status.decode(altered(STATUS, name="a\0\x1b\ud800b")).name == "a\ufffd\ufffd\ufffdb"


def test_a_diagnostic_figure_is_a_number_or_nothing():
    record = Diagnostics.decode(altered(RECORD, watts="<b>", cpu_s=float("nan")))
    assert [*map(record.figure, ("rss_mb", "watts", "cpu_s", "absent"))] == [48.5, *[None] * 3]


def test_a_payloads_size_says_nothing_of_its_content():
    longest = State(
        NOON,
        None,
        Occupancy(None, None, None, False, MAX_SILENT_MINUTES, False, Basis.PRESENCE),
        False,
        MAX_CAPACITY,
    )
    assert len(longest.encode()) == len(STATE.encode())
    for summary in (
        Summary(0, 1, None, None, None, 0),
        Summary(0, 1, 9.99, 10, *[14.9] * 4, 10, *[14.9] * 3, 9.999, 9.999, 14.9, 14.9),
    ):
        assert len(summary.encode()) == len(SUMMARY.encode())
    statuses = [
        replace(STATUS, reason=reason, faults=faults, motion_working=working)
        for reason in REASONS
        for faults in ((), (Fault.ARRAY_DEAD,), tuple(Fault))
        for working in (None, True, False)
    ]
    assert len({len(status.encode()) for status in statuses}) == 1


@pytest.mark.parametrize(
    ("occupied", "silent_minutes", "motion", "in_use"),
    [
        (True, 0, None, True),
        (True, 1, None, False),
        (True, 30, True, True),
        (True, 30, False, False),
        (False, 0, None, False),
        (None, 0, None, None),
    ],
)
def test_in_use_is_worked_out_for_a_sensor_that_does_not_send_it(
    occupied, silent_minutes, motion, in_use
):
    sent = json.loads(STATE.encode())
    del sent["in_use"], sent["basis"]
    sent |= {"occupied": occupied, "silent_minutes": silent_minutes, "motion": motion}
    occupancy = State.decode(json.dumps(sent).encode()).occupancy
    assert (occupancy.in_use, occupancy.basis) == (in_use, None)
