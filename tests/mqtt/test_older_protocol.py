"""A broker that speaks only MQTT 3.1.1: amqtt."""

import subprocess
import sys

import pytest

from edge_daemon.config.mqtt import OutputSettings
from edge_daemon.errors import HushcountError
from edge_daemon.mqtt import session
from edge_daemon.mqtt.broker import Broker, BrokerState
from edge_daemon.outputs.check import check_broker
from tests.rig.broker import Subscriber, free_port, is_open
from tests.rig.parts import report
from tests.rig.publishing import EVERY_OUTPUT, LAB, logged, settings
from tests.rig.waiting import wait_for

SERVE = """
import asyncio, sys
from amqtt.broker import Broker

async def serve():
    plugins = {
        "amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True},
        "amqtt.plugins.topic_checking.TopicAccessControlListPlugin": {
            "publish_acl": {"anonymous": ["#"], "nobody": ["elsewhere"]},
            "acl": {"anonymous": ["#"], "nobody": ["#"]},
        },
    }
    listeners = {"default": {"type": "tcp", "bind": f"127.0.0.1:{sys.argv[1]}"}}
    await Broker({"listeners": listeners, "plugins": plugins}).start()
    await asyncio.Event().wait()

asyncio.run(serve())
"""


@pytest.fixture(scope="module")
def port():
    port = free_port()
    server = subprocess.Popen([sys.executable, "-c", SERVE, str(port)], stderr=subprocess.DEVNULL)
    wait_for(lambda: is_open(port))
    yield port
    server.kill()
    server.wait()


@pytest.fixture(autouse=True)
def hurry(monkeypatch):
    monkeypatch.setattr(session, "ANSWER_S", 2)  # it ignores a login in MQTT 5
    monkeypatch.setattr(session, "ECHO_S", 1)


def test_a_denying_acl_is_found_by_reading_status_back(port, publish, caplog):
    login = {"username": "nobody"}
    with pytest.raises(HushcountError, match="ACL"):
        check_broker(LAB, settings(port, login), OutputSettings(), 20)
    publisher = publish(port, login)
    publisher.report(report(2))
    wait_for(lambda: publisher.broker_state == BrokerState.DENIED)
    assert logged(caplog, "ACL") == len(caplog.messages) == 1


def test_every_output_works_without_a_complaint(port, publish, caplog):
    assert (
        "lets it write"
        in check_broker(LAB, settings(port), OutputSettings(**EVERY_OUTPUT), 20).text
    )
    heard = Subscriber(port, "#")
    publisher = publish(port, **EVERY_OUTPUT)
    publisher.report(report(2))
    for ending in ("state", "plain/participants", "config", "NDATA/lab"):
        heard.wait_count(ending, 1)
    wait_for(lambda: publisher.broker_state == BrokerState.CONNECTED)
    assert len(caplog.messages) == 1
    heard.client.loop_stop()


def test_a_login_under_way_does_not_make_the_next_one_try_mqtt_5_again(port):
    broker = Broker(settings(port))
    session.Session(broker).disconnect()
    sent = []

    def overlapping():
        session.Session(broker, on_login_sent=lambda: sent.append("login")).disconnect()

    session.Session(broker, on_login_sent=overlapping).disconnect()
    assert len(sent) == 1
