"""Several rooms in one service."""

import json

import psutil
import pytest

from tests.rig.broker import free_port
from tests.rig.ears import ears, family
from tests.rig.parts import need_root, room
from tests.rig.sensor import Sensor, hushcount, scrape, write_config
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
