"""Several rooms in one service."""

import json
from datetime import datetime

import psutil
import pytest

from edge_daemon.config.room import load_config
from edge_daemon.sensor.open_files import files_needed
from tests.rig.broker import free_port
from tests.rig.ears import ears, family
from tests.rig.parts import need_root, room
from tests.rig.sensor import HUSHCOUNT, Sensor, hushcount, scrape, write_config
from tests.rig.waiting import wait_for


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "rooms").mkdir()
    return folder


def add_room(folder, port, name, device, **settings):
    path = folder / f"{name}.yaml"
    return write_config(path, port, room=name, microphone={"device": device}, **settings)


def test_a_bad_microphone_or_broker_holds_up_no_other_room(microphone, broker, folder):
    heard = broker.subscribe()
    microphone.play(room(2, 60), 16_000)
    monitor = {"prometheus_port": (port := free_port())}
    add_room(folder, broker.port, "a-deaf", "unplugged", monitor=monitor)
    add_room(folder, free_port(), "b-alone", "mic00", monitor=monitor)
    add_room(folder, broker.port, "c%s", "mic01", monitor=monitor)
    (folder / "notes.txt").write_text("not a config")
    with Sensor(folder, env=microphone.env) as sensor:
        heard.wait_count("c%s/state", 3)
        assert heard.json("a-deaf/status")[-1]["reason"] == "no_microphone"
        assert "a-deaf: Offline: No microphone matches 'unplugged'" in sensor.log
        assert "c%s: Listening." in sensor.log
        page = scrape(port)
        for line in (
            'hushcount_status{reason="no_microphone",room="a-deaf",site="hq"} 1.0',
            'hushcount_status{reason="listening",room="b-alone",site="hq"} 1.0',
            'hushcount_broker_state{room="b-alone",site="hq",state="unreachable"} 1.0',
            'hushcount_broker_state{room="c%s",site="hq",state="connected"} 1.0',
        ):
            assert line in page
        sensor.terminate()
        assert sensor.wait(20) == 0
    for name in ("a-deaf", "c%s"):
        wait_for(lambda name=name: heard.json(f"{name}/status")[-1]["reason"] == "stopped")


def test_the_rooms_records_add_up_to_the_whole_service(microphone, broker, folder):
    need_root("to measure non-dumpable processes")
    microphone.play(room(2, 60), 16_000)
    first, second = (
        add_room(folder, broker.port, name, name, monitor={"interval_s": 2})
        for name in ("mic00", "mic01")
    )
    with Sensor(first, "--config", second, env=microphone.env) as sensor:

        def add_up():
            records = [json.loads(line) for line in sensor.log.split("\n")[:-1] if line[0] == "{"]
            latest = {record["room"]: record for record in records if record["windows_counted"]}
            whole_mb = sum(p.memory_full_info().pss for p in family(sensor)) / 2**20
            summed_mb = sum(record["pss_mb"] for record in latest.values())
            return len(latest) == 2 and summed_mb == pytest.approx(whole_mb, rel=0.05) and latest

        assert {record["shared_by_rooms"] for record in wait_for(add_up).values()} == {2}
        assert len(ears(sensor)) == 2
        assert len(psutil.Process(sensor.pid).children()) == 1


@pytest.mark.parametrize(
    ("names", "devices", "problem"),
    [("ab", ("USB PnP", "usb pnp"), "same microphone"), ("aa", ("one", "two"), "same topics")],
)
def test_two_rooms_on_one_microphone_or_topic_are_refused_by_name(folder, names, devices, problem):
    port = free_port()
    for file, name, device in zip("xy", names, devices, strict=True):
        write_config(folder / f"{file}.yaml", port, room=name, microphone={"device": device})
    result = hushcount("run", "--config", folder)
    assert result.returncode == 2
    assert f"{names[0]} ({folder}/x.yaml) and {names[1]} ({folder}/y.yaml)" in result.stderr
    assert problem in result.stderr


def test_two_names_for_one_microphone_leave_the_second_room_offline(microphone, broker, folder):
    heard = broker.subscribe()
    microphone.play(room(2, 60), 16_000)
    add_room(folder, broker.port, "a", "mic02")
    add_room(folder, broker.port, "b", "c02")
    with Sensor(folder, env=microphone.env) as sensor:
        heard.wait_count("state", 2)
        wait_for(lambda: "both name the microphone 'mic02'" in sensor.log)
        assert len({m.topic for m in heard.messages if m.topic.endswith("/state")}) == 1


def add_many_rooms(folder, port, count, **settings):
    for number in range(count):
        add_room(folder, port, f"r{number}", f"mic {number}", interval_s=300, **settings)


def test_128_rooms_run_under_the_usual_limit_of_open_files(broker, folder):
    heard = broker.subscribe()
    # Connections stand in for the files of so many ears, which would take minutes to start.
    outputs = {"plain": True, "sparkplug": True}
    hour = datetime.now().hour
    quiet = {"start": f"{(hour - 1) % 24:02}:00", "end": f"{(hour + 2) % 24:02}:00"}
    add_many_rooms(folder, broker.port, 128, outputs=outputs, quiet_hours=quiet)
    limited = ("prlimit", "--nofile=1024:4096", *HUSHCOUNT)
    with Sensor(folder, program=limited) as sensor:

        def rooms_on(leaf):
            return len({message.topic for message in heard.messages if leaf in message.topic})

        wait_for(lambda: rooms_on("/status") == rooms_on("/NBIRTH/") == 128, 60)
        assert "Traceback" not in sensor.log and "open files" not in sensor.log
        assert sensor.poll() is None


def test_too_low_a_hard_limit_of_open_files_is_refused_with_the_number_needed(folder):
    add_many_rooms(folder, free_port(), 96)
    limited = ("prlimit", "--nofile=1024", *HUSHCOUNT)
    result = hushcount("run", "--config", folder, program=limited, timeout=120)
    assert result.returncode == 2
    assert "need 1384 open files, and the hard limit is 1024" in result.stderr


def test_a_listening_room_holds_no_more_files_than_were_allowed_for(microphone, broker, folder):
    need_root("to list a non-dumpable process's files")
    heard, held = broker.subscribe(), []
    microphone.play(room(2, 60), 16_000)
    for name in ("mic00", "mic01"):
        outputs, monitor = {"plain": True, "sparkplug": True}, {"log_file": f"{name}.log"}
        path = add_room(folder, broker.port, name, name, outputs=outputs, monitor=monitor)
        with Sensor(folder, env=microphone.env) as sensor:
            heard.wait_count(f"{name}/state", 2)
            held.append(min(psutil.Process(sensor.pid).num_fds() for _ in range(20)))
    assert 0 < held[1] - held[0] <= files_needed(load_config(path))
