import pytest

from edge_daemon.clock import SimulatedClock
from edge_daemon.config.mqtt import MqttSettings, Outputs
from edge_daemon.config.room import Config
from edge_daemon.monitor.activity import Activity
from edge_daemon.outputs.publisher import Publisher
from tests.rig.parts import NOON
from tests.rig.waiting import wait_for


@pytest.fixture
def clock():
    return SimulatedClock(NOON)


@pytest.fixture
def publish(clock, caplog):
    """Starts a real publisher."""
    caplog.set_level("INFO")
    started = []

    def start(port, mqtt=None, room="lab", wait=True, **outputs):
        settings = MqttSettings(**{"host": "127.0.0.1", "port": port, **(mqtt or {})})
        config = Config("hq", room, mqtt=settings, outputs=Outputs(**outputs))
        started.append(publisher := Publisher(config, "model", clock, Activity()))
        publisher.start()
        if wait:
            wait_for(lambda: publisher.connected)
        return publisher

    yield start
    for publisher in started:
        publisher.close()
