import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_daemon.messages.inputs import BUTTON, LOUDSPEAKER, MOTION, Signal, read_signal

NOON = 1_798_718_400
RPC = b'{"method":"NotifyEvent","params":{"ts":1798718400,"events":[{"id":0,"event":"%s"}]}}'


@pytest.mark.parametrize(
    ("payload", "signal"),
    [
        (b'{"battery":97,"linkquality":86,"occupancy":true}', Signal(True)),
        (b'{"presence":false,"motion":"small"}', Signal(False)),
        (b'{"occupancy":true,"last_seen":"2026-12-31T13:00:00+01:00"}', Signal(True, NOON)),
        (b'{"occupancy":true,"last_seen":1798718400000}', Signal(True, NOON)),
        (b'{"motion":true,"timestamp":1798718400,"active":true,"lux":303}', Signal(True, NOON)),
        (b'{"motion":false,"timestamp":123456,"active":true}', Signal(False)),
        (b'{"id":201,"value":true,"last_updated_ts":1798718400}', Signal(True, NOON)),
        (b'{"id":0,"state":true}', Signal(True)),
        *((on, Signal(True)) for on in (b"ON", b"1", b"1.0", b"True", b'"on"', b"2", b"1\r\n\0")),
        *((off, Signal(False)) for off in (b"OFF", b"0", b"false", b"\xef\xbb\xbf0", b"clear")),
        *((other, Signal(None)) for other in (b"", b"offline", b"nan", b"-1", b'{"battery":9}')),
        (b'{"occupancy":null}', Signal(None)),
        (b'{"occupancy":true,"more":"%s"}' % (b"x" * 20_000), Signal(None)),
        (b"[" * 16_000, Signal(None)),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_motion_is_read_as_devices_send_it(payload, signal):
    assert read_signal(payload, None, MOTION) == signal


@pytest.mark.parametrize(
    ("payload", "field", "on"),
    [
        (b'{"action":"single","battery":100}', None, True),
        (b'{"action":"","battery":100}', None, None),
        (b'{"action":"release"}', None, None),
        (b'{"battery":100}', None, None),
        (b'{"event":"S","event_cnt":2}', None, True),
        (RPC % b"single_push", "params.events.0.event", True),
        (RPC % b"config_changed", "params.events.0.event", None),
        (b'{"params":{"events":[]}}', "params.events.0.event", None),
        (RPC % b"single_push", None, True),
        *((RPC % news, None, None) for news in (b"scheduled_restart", b"ota_success", b"btn_up")),
        (RPC % b"scheduled_restart", "params.events.0.event", None),
        (b'{"params":{"events":7}}', None, None),
        (b'{"action":"on_press"}', None, True),
        *((b'{"action":"off_%s"}' % how, None, False) for how in (b"press", b"press_release")),
        (b'{"Button1":{"Action":"SINGLE"}}', "Button1.Action", True),
        (b"PRESS", None, True),
        (b"OFF", None, False),
        (b"offline", None, None),
        (b"{broken", None, None),
    ],
)
def test_a_press_is_read_as_buttons_send_it(payload, field, on):
    assert read_signal(payload, field, BUTTON).on is on


def test_one_of_a_shellys_inputs_can_be_named():
    events = [
        {"component": "sys", "event": "ota_success"},
        {"component": "input:1", "event": "btn_down"},
    ]
    for params in ({"events": events}, {"input:1": {"id": 1, "state": True}}):
        payload = json.dumps({"src": "shellyi4-1", "params": params}).encode()
        assert read_signal(payload, None, BUTTON, "input:1").on is True
        assert read_signal(payload, None, BUTTON, "input:0").on is None


def test_a_named_field_is_the_only_one_read():
    payload = b'{"state":"ON","call":{"active":false}}'
    assert read_signal(payload, "call.active", LOUDSPEAKER).on is False
    assert read_signal(payload, "call.absent", LOUDSPEAKER).on is None


@settings(derandomize=True, max_examples=200, database=None, deadline=None)
@given(st.binary(max_size=20) | st.sampled_from([b"9" * 5000, b"9" * 400, b"1e999", b"[]", b"NaN"]))
def test_no_payload_raises(value):
    for payload in (value, b'{"state":%s,"ts":%s,"params":%s}' % (value, value, value)):
        assert read_signal(payload, None, BUTTON).on in (True, False, None)
