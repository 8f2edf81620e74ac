"""Ears that die, hang or misbehave, and a sensor that is paused or can't log."""

import os
import signal
import socket
import subprocess
import time

import pytest

from edge_daemon.protocol.pipe import RECORD_BYTES, RECORDED_FAILURES, Record
from tests.rig.ears import ears, family, is_gone, the_ear
from tests.rig.parts import room, sure_of
from tests.rig.sensor import HUSHCOUNT, patched, write_config
from tests.rig.waiting import wait_for

# The first ear does this in place of its sixth window. Its replacements are well.
SIXTH_WINDOW = """
import os, signal, threading, time
from edge_daemon.ear import listener, process
live, real, windows = process.live, listener.Listener.count, []
def count(*arguments):
    windows.append(1)
    if len(windows) == 6:
        {}
    return real(*arguments)
def live_badly(assignment, counter, *descriptors):
    global pipe
    pipe = descriptors[1]
    if not assignment.first_window:
        listener.Listener.count = count
    live(assignment, counter, *descriptors)
process.live = live_badly
"""


@pytest.fixture
def talking(microphone, broker, start_sensor):
    def talking(code="", **settings):
        heard = broker.subscribe()
        microphone.play(room(2, 90), 16_000)
        options = {"env": microphone.env, "program": patched(code)}
        return start_sensor(options=options, **settings), heard

    return talking


def once_occupied(heard):
    return wait_for(
        lambda: [n for n, state in enumerate(heard.json("state")) if state["occupied"]]
    )[0]


def assert_nothing_was_lost(sensor, heard, lost_ear):
    wait_for(lambda: is_gone(lost_ear))
    heard.wait_count("state", len(heard.payloads("state")) + 2)
    assert {state["occupied"] for state in heard.json("state")[once_occupied(heard) :]} == {True}
    assert heard.payloads("availability") == [b"online"]
    assert sensor.log.count("Connected") == len(ears(sensor)) == 1
    sensor.terminate()
    sensor.wait(20)
    # Each window is 2 s, and summaries give tenths of a minute.
    counted_minutes = len(heard.payloads("state")) / 30
    wait_for(lambda: sum(s["minutes_heard"] for s in heard.json("summary")) > counted_minutes - 0.1)


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_an_ear_that_is_killed_or_frozen_is_replaced(talking, blow):
    sensor, heard = talking(outputs={"summaries": True})
    once_occupied(heard)
    (first := the_ear(sensor)).send_signal(blow)
    assert_nothing_was_lost(sensor, heard, first)


@pytest.mark.parametrize(
    "fault",
    [
        "threading.Event().wait()",
        "while True: time.sleep(0.1)",
        "os.write(pipe, b'words' * 100); time.sleep(60)",
    ],
    ids=["a call that never returns", "an endless loop", "more than a record"],
)
def test_an_ear_that_hangs_or_says_too_much_is_replaced(talking, fault):
    sensor, heard = talking(SIXTH_WINDOW.format(fault), outputs={"summaries": True})
    heard.wait_count("state", 1)
    first = the_ear(sensor)
    assert once_occupied(heard) < 5
    assert_nothing_was_lost(sensor, heard, first)


def test_an_ear_never_outlives_its_sensor_even_when_it_is_stuck(talking):
    sensor, heard = talking()
    heard.wait_count("state", 1)
    processes = family(sensor)
    for process in processes[1:]:
        process.suspend()
    sensor.kill()
    wait_for(lambda: all(map(is_gone, processes)))


def test_a_record_is_refused_unless_it_is_exactly_one_that_an_ear_could_make():
    packed = Record(sure_of(3)).pack()
    assert len(packed) == RECORD_BYTES < 100
    assert Record.unpack(packed).result.talkers == 3
    for forged in (packed * 2, packed[:-1], b"\1" + packed[1:], b"\xff" + bytes(RECORD_BYTES - 1)):
        with pytest.raises(ValueError):
            Record.unpack(forged)


@pytest.mark.parametrize("kind", RECORDED_FAILURES)
def test_a_failure_crosses_the_pipe_as_its_own_kind_and_without_its_message(kind):
    arrived = Record.unpack(Record(kind("samples", detail=12)).pack(), "USB").result
    assert type(arrived) is kind
    assert str(arrived) == str(kind(source="USB", detail=12))


@pytest.mark.parametrize("whole_service", [False, True])
def test_a_window_that_spans_a_pause_is_dropped_and_the_sensor_goes_on(
    talking, microphone, whole_service
):
    sensor, heard = talking(window_s=4, interval_s=4)
    heard.wait_count("state", 1)
    time.sleep(2.5)
    paused = family(sensor) if whole_service else family(sensor)[:1]
    for process in paused:
        process.suspend()
    microphone.play(room(0, 60), 16_000)
    # Longer than any wait of 0.2.0's, after which it took a garbage value for a signal.
    time.sleep(12)
    before = len(heard.payloads("state"))
    for process in paused:
        process.resume()
    heard.wait_count("state", before + 1)
    assert heard.json("state")[before]["talkers"] == 0
    assert sensor.poll() is None


def test_a_blocked_standard_error_does_not_keep_a_deaf_sensor_online(microphone, broker, tmp_path):
    heard = broker.subscribe()
    microphone.play(room(1, 30), 16_000)
    ours, theirs = socket.socketpair()
    with ours, theirs:
        config = write_config(tmp_path / "room.yaml", broker.port)
        sensor = subprocess.Popen(
            [*HUSHCOUNT, "run", "--config", config], stderr=theirs, env=microphone.env
        )
        try:
            heard.wait_last("availability", b"online")
            with pytest.raises(BlockingIOError):
                while True:
                    theirs.send(b"\n", socket.MSG_DONTWAIT)
            microphone.hush()
            heard.wait_last("availability", b"offline")
            sensor.terminate()
            assert sensor.wait(20) == 0
        finally:
            sensor.kill()


def test_sighup_sends_the_open_summary(talking):
    sensor, heard = talking(outputs={"summaries": True})
    heard.wait_count("state", 2)
    os.kill(sensor.pid, signal.SIGHUP)
    assert sensor.wait(20) == 0
    wait_for(lambda: any(summary["minutes_heard"] for summary in heard.json("summary")))
