"""Fixtures for tests of a real publisher, without an ear."""

import logging
import subprocess

import pytest

from edge_daemon.config.mqtt import MqttSettings, OutputSettings
from edge_daemon.host.clock import SimulatedClock
from edge_daemon.messages.topics import Topics
from edge_daemon.mqtt import client
from edge_daemon.outputs.publisher import Publisher, close_all
from tests.rig.parts import NOON, need_programs
from tests.rig.waiting import wait_for

LAB = Topics("hushcount", "hq", "lab")
LOGIN = {"username": "lab", "password": "pw"}
# As release 0.2.0 documents it, for the room `lab`.
OLD_ACL = (
    "user lab",
    "topic write hushcount/hq/lab/#",
    "topic read hushcount/hq/lab/availability",
    "topic read hushcount/hq/lab/status",
    f"topic write {LAB.discovery}",
    "topic read homeassistant/status",
    "topic write spBv1.0/hq/+/lab",
    "topic read spBv1.0/hq/NCMD/lab",
)
EVERY_OUTPUT = dict.fromkeys(("plain", "home_assistant", "sparkplug", "summaries"), True)


def settings(port, mqtt=None):
    return MqttSettings(**{"host": "127.0.0.1", "port": port, **(mqtt or {})})


def logged(caplog, text):
    return sum(text in message for message in caplog.messages)


def start_with_acl(mosquitto, *lines):
    return mosquitto.start(mosquitto.password_file("lab", "pw"), mosquitto.acl_file(*lines))


@pytest.fixture
def clock():
    return SimulatedClock(NOON)


@pytest.fixture
def publish(clock, caplog, monkeypatch):
    """Starts a publisher, which is quick to try again."""
    caplog.set_level("INFO")
    monkeypatch.setattr(client, "MIN_BACKOFF_S", 0.2)
    monkeypatch.setattr(client, "MAX_BACKOFF_S", 0.8)
    started = []

    def start(
        port, mqtt=None, room="lab", wait=True, interval_s=20, inputs=None, capacity=None, **outputs
    ):
        broker = settings(port, mqtt)
        publisher = Publisher(
            Topics(broker.topic_prefix, "hq", room),
            broker,
            OutputSettings(**outputs),
            name=None,
            model="model",
            interval_s=interval_s,
            clock=clock,
            log=logging.getLogger(f"room {len(started)}"),
            capacity=capacity,
            inputs=inputs,
        )
        started.append(publisher)
        publisher.start()
        if wait:
            wait_for(lambda: publisher.connected)
        return publisher

    yield start
    close_all(started)


@pytest.fixture
def certificates(tmp_path):
    """A CA with no keyUsage, as mosquitto-tls(7) makes it, and a certificate for `localhost`."""
    need_programs("openssl")
    new_key = "-nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    for command in (
        f"req -x509 -days 2 {new_key} -subj /CN=CA -keyout ca.key -out ca.pem",
        f"req {new_key} -subj /CN=localhost -keyout key.pem -out request.pem",
        "x509 -req -days 2 -in request.pem -CA ca.pem -CAkey ca.key -CAcreateserial -out cert.pem",
    ):
        subprocess.run(["openssl", *command.split()], cwd=tmp_path, check=True, capture_output=True)
    return tmp_path / "ca.pem", tmp_path / "cert.pem", tmp_path / "key.pem"
