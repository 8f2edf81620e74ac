"""The whole daemon: a virtual microphone, real PortAudio, the shipped model and Mosquitto."""

import re
import signal
import socket
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.rig.ears import family
from tests.rig.parts import check_schema, need_root, room
from tests.rig.sensor import hushcount, patched
from tests.rig.waiting import wait_for


def fill_and_empty(microphone, broker, start_sensor, talk, talkers):
    heard = broker.subscribe()
    microphone.play(talk, 16_000)
    sensor = start_sensor(
        window_s=5, interval_s=5, occupancy={"hold_minutes": 0.1}, options={"env": microphone.env}
    )
    heard.wait_count("state", 3)
    busy = heard.json("state")
    microphone.play(room(0, 60), 16_000)
    wait_for(lambda: heard.json("state")[-1]["occupied"] is False)

    assert heard.payloads("availability") == [b"online"]
    assert all(state["talkers"] > 0 for state in busy)
    assert abs(np.median([state["talkers"] for state in busy]) - talkers) <= 1
    assert busy[-1]["occupied"] is True
    assert heard.json("state")[-1]["talkers"] == heard.json("state")[-1]["participants"] == 0
    assert {message.topic for message in heard.messages} == {
        f"hushcount/hq/lab/{leaf}" for leaf in ("state", "availability", "status")
    }
    for leaf in ("state", "status"):
        for payload in heard.json(leaf):
            check_schema(leaf, payload)
    assert sensor.log.count("Listening") == 1


def test_bundled_voices_are_counted_from_microphone_to_broker(microphone, broker, start_sensor):
    fill_and_empty(microphone, broker, start_sensor, room(3, 60), 3)


def test_corpus_speech_is_counted_from_microphone_to_broker(
    corpus, microphone, broker, start_sensor
):
    voices = [
        np.resize(np.concatenate([soundfile.read(f)[0] for f in sorted(s.glob("*.opus"))]), 960_000)
        for s in sorted(corpus.glob("speech/test/ls-*"))[:4]
    ]
    talk = sum(0.03 * voice / voice.std() for voice in voices) + room(0, 60)
    fill_and_empty(microphone, broker, start_sensor, talk, 4)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_signal_says_offline_and_exits_0(microphone, broker, start_sensor, stop):
    heard = broker.subscribe()
    microphone.play(room(1, 30), 16_000)
    sensor = start_sensor(options={"env": microphone.env})
    heard.wait_last("availability", b"online")
    sensor.send_signal(stop)
    assert sensor.wait(20) == 0
    late = broker.subscribe()
    late.wait_last("availability", b"offline")
    late.wait_count("status", 1)
    assert late.json("status")[0]["reason"] == "stopped"
    assert not late.payloads("state")


def test_a_crash_leaves_every_output_safe(microphone, broker, start_sensor):
    heard = broker.subscribe()
    microphone.play(room(0, 60), 16_000)
    sensor = start_sensor(
        outputs={"plain": True, "sparkplug": True},
        occupancy={"hold_minutes": 0.1},
        options={"env": microphone.env},
    )
    heard.wait_last("plain/occupied", b"0")
    heard.wait_last("plain/valid", b"1")
    sensor.kill()
    heard.wait_last("availability", b"offline")
    heard.wait_last("plain/valid", b"0")
    heard.wait_last("plain/occupied", b"1")
    heard.wait_count("NDEATH/lab", 1)


def test_the_microphone_is_closed_between_windows(microphone, broker, start_sensor):
    heard = broker.subscribe()
    microphone.play(room(1, 30), 16_000)
    start_sensor(interval_s=60, options={"env": microphone.env})
    wait_for(microphone.is_open)
    heard.wait_count("state", 1)
    wait_for(lambda: not microphone.is_open(), 5)


def test_digital_silence_is_unavailable_not_vacant(microphone, broker, start_sensor):
    heard = broker.subscribe()
    sensor = start_sensor(options={"env": microphone.env})
    heard.wait_last("availability", b"offline")
    time.sleep(4)
    assert [status["reason"] for status in heard.json("status")] == ["no_signal"]
    assert not heard.payloads("state")
    assert sensor.log.count("digital silence") == 1
    microphone.play(room(1, 30), 16_000)
    heard.wait_last("availability", b"online")


def test_a_sound_server_absent_at_boot_then_killed_is_rejoined(microphone, broker, start_sensor):
    heard = broker.subscribe()
    microphone.kill()
    sensor = start_sensor(interval_s=3, options={"env": microphone.env})
    for _ in range(2):
        heard.wait_last("availability", b"offline")
        assert heard.json("status")[-1]["reason"] == "no_microphone"
        time.sleep(4)
        causes = sensor.log.rpartition("Listening")[2].split("Offline")[1:]
        assert len(causes) == len({cause.splitlines()[0] for cause in causes}) > 0
        states = len(heard.payloads("state"))
        microphone.start().play(room(2, 60), 16_000)
        heard.wait_count("state", states + 1, 40)
        heard.wait_last("availability", b"online")
        microphone.kill()
    assert "ALSA" not in sensor.log


def test_a_frozen_sound_server_gives_offline_and_recovers(microphone, broker, start_sensor):
    heard = broker.subscribe()
    microphone.play(room(2, 90), 16_000)
    start_sensor(options={"env": microphone.env})
    heard.wait_last("availability", b"online")
    microphone.server.send_signal(signal.SIGSTOP)
    heard.wait_last("availability", b"offline")
    microphone.server.send_signal(signal.SIGCONT)
    heard.wait_last("availability", b"online", 40)


def test_an_overflow_drops_the_window_and_is_counted(microphone, broker, start_sensor):
    overflow_once = """
import edge_daemon.ear.portaudio as p
real = p.Stream.read_ready
def overflow(*_):
    p.Stream.read_ready = real
    raise p.Overflow
p.Stream.read_ready = overflow
"""
    heard = broker.subscribe()
    microphone.play(room(2, 60), 16_000)
    start_sensor(
        monitor={"interval_s": 1},
        outputs={"diagnostics": True},
        options={"env": microphone.env, "program": patched(overflow_once)},
    )
    wait_for(lambda: sum(record["windows_counted"] for record in heard.json("diagnostics")))
    wait_for(lambda: any(record["stage_cpu_ms"]["publish"] for record in heard.json("diagnostics")))
    assert sum(record["windows_dropped"] for record in heard.json("diagnostics")) == 1
    assert heard.payloads("availability") == [b"online"]
    check_schema("diagnostics", heard.json("diagnostics")[0])


def test_an_unknown_microphone_is_named_with_the_choices(microphone, start_sensor):
    sensor = start_sensor(microphone={"device": "Blue Yeti"}, options={"env": microphone.env})
    wait_for(lambda: "No microphone matches 'Blue Yeti'. Found: " in sensor.log)
    assert "'pulse'" in sensor.log
    assert sensor.poll() is None


def test_missing_portaudio_says_how_to_install_it(start_sensor):
    absent = (
        "import ctypes.util\nreal = ctypes.util.find_library\n"
        "ctypes.util.find_library = lambda name: None if name == 'portaudio' else real(name)"
    )
    sensor = start_sensor(options={"program": patched(absent)})
    assert sensor.wait(30) == 2
    assert "apt install libportaudio2" in sensor.log
    assert "Traceback" not in sensor.log


def test_no_process_of_a_live_service_loads_a_library_it_has_no_use_for(
    microphone, broker, start_sensor
):
    need_root("to look into non-dumpable processes")
    heard = broker.subscribe()
    microphone.play(room(1, 30), 16_000)
    sensor = start_sensor(options={"env": microphone.env})
    heard.wait_count("state", 1)
    sensors, models, ears = (Path(f"/proc/{p.pid}/maps").read_text() for p in family(sensor))
    assert "onnxruntime" in models
    assert "libportaudio" in ears
    assert not re.search("onnxruntime|portaudio|libasound", sensors)
    assert not re.search(r"/_ssl\.", ears)
    assert not re.search("libavcodec|libx265", ears)  # ALSA's plugins would bring them
    assert not re.search("/(torch|scipy|av|av.libs|_soundfile_data)/", sensors + models + ears)


def test_systemd_hears_ready_and_a_watchdog_fed_only_while_the_loop_runs(microphone, start_sensor):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(address := f"{microphone.env['HOME']}/notify")
        manager.settimeout(20)
        microphone.play(room(1, 60), 16_000)
        stuck_loop = """
import threading, edge_daemon.sensor.loop as loop
loop._LONGEST_CYCLE_S = 3
loop.Loop._cycle = lambda _: threading.Event().wait()
"""
        env = microphone.env | {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "1000000"}
        start_sensor(options={"env": env, "program": patched(stuck_loop)})
        assert [manager.recv(64) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        manager.settimeout(3)
        with pytest.raises(TimeoutError):
            for _ in range(20):
                manager.recv(64)


def test_input_plays_in_real_time_and_counts_a_last_piece(broker, start_sensor, tmp_path):
    soundfile.write(path := tmp_path / "talk.flac", room(1, 6.5), 16_000)
    heard = broker.subscribe()
    assert start_sensor("--input", path, window_s=3, interval_s=4).wait(30) == 0
    heard.wait_last("availability", b"offline")
    first, last = heard.json("state")
    assert first["talkers"] == last["talkers"] == 1
    assert first["time"] < last["time"]


def test_doctor_and_input_leave_a_live_sensor_alone(microphone, broker, start_sensor, tmp_path):
    soundfile.write(path := tmp_path / "talk.wav", room(1, 10), 16_000)
    heard = broker.subscribe()
    microphone.play(room(2, 90), 16_000)
    live = start_sensor(options={"env": microphone.env})
    heard.wait_last("availability", b"online")

    doctor = hushcount("doctor", "--config", live.config, env=microphone.env)
    assert doctor.returncode == 0
    assert "Left to the running sensor" in doctor.stdout
    # By another name for the broker, as if from another machine.
    for host in ("127.0.0.1", "localhost"):
        replay = start_sensor("--input", path, mqtt={"host": host})
        assert replay.wait(30) == 1
        assert "A live sensor holds hushcount/hq/lab" in replay.log
    assert heard.payloads("availability") == [b"online"]
    assert len(heard.payloads("status")) == live.log.count("Connected") == 1
