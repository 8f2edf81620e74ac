"""The hub's and `watch`'s subscription, against a Mosquitto that refuses something."""

import json
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from edge_daemon.host.clock import Clock
from edge_daemon.hub import feed
from edge_daemon.hub.site import Site
from edge_daemon.messages.topics import Topics
from edge_daemon.mqtt import client
from edge_daemon.mqtt.broker import Broker
from tests.rig.broker import Relay, Subscriber
from tests.rig.history import summary
from tests.rig.hub import greeting, publish, state
from tests.rig.parts import NOON
from tests.rig.publishing import LOGIN, settings, start_with_acl
from tests.rig.waiting import wait_for


@pytest.fixture
def follow(monkeypatch):
    monkeypatch.setattr(feed, "RESUBSCRIBE_S", 0.2)

    def start(port, mqtt=None):
        site, topics = Site(Clock()), Topics("hushcount", "hq", "+")
        site.news = []
        broker = Broker(settings(port, mqtt))
        stack.enter_context(feed.subscribed(broker, topics, site, site.news.append))
        return site

    with ExitStack() as stack:
        yield start


def names(site):
    return site.rooms(lambda room: room.name)


def test_the_hub_backs_off_while_its_login_is_refused(mosquitto, follow):
    mosquitto.start(mosquitto.password_file("lab", "another"))
    relay, began = Relay(mosquitto.port), time.monotonic()
    site = follow(relay.port, LOGIN)
    wait_for(lambda: len(relay.sent) >= 4)
    # It waits at least half of 1, 2 and 4 seconds.
    assert time.monotonic() - began >= 3.5
    assert "wrong username or password" in site.connection and not site.connected
    relay.close()


def test_the_hub_does_not_back_off_while_the_broker_is_away(mosquitto, follow, monkeypatch):
    monkeypatch.setattr(client, "MIN_BACKOFF_S", 1000)
    site = follow(mosquitto.port)
    wait_for(lambda: "Can't reach" in site.connection)
    mosquitto.start()
    wait_for(lambda: site.connected)
    mosquitto.stop()
    wait_for(lambda: not site.connected)
    mosquitto.start()
    wait_for(lambda: site.connected)


def test_a_mended_password_is_read_without_a_restart(mosquitto, follow, tmp_path):
    mosquitto.start(mosquitto.password_file("lab", "right"))
    (path := tmp_path / "password").write_text("wrong")
    site = follow(mosquitto.port, {"username": "lab", "password_file": path})
    wait_for(lambda: "wrong username or password" in site.connection)
    path.write_text("right")
    wait_for(lambda: site.connected)


def test_the_hub_gets_what_is_retained_once_a_silent_acl_is_mended(mosquitto, follow):
    sensor = start_with_acl(mosquitto, "user lab", "topic read elsewhere").subscribe()
    publish(sensor.client, "lab", *greeting(name="The lab"))
    sensor.wait_count("availability", 1)
    site = follow(mosquitto.port, LOGIN)
    wait_for(lambda: site.connected)
    time.sleep(0.5)
    assert site.messages == 0
    mosquitto.acl_file("user lab", "topic read hushcount/hq/#")
    mosquitto.reload()
    wait_for(lambda: names(site) == ["The lab"])


def test_an_acl_that_stops_the_hubs_reading_is_not_blamed_on_the_sensors(mosquitto, follow, caplog):
    sensor = start_with_acl(mosquitto, "user lab", "topic read hushcount/hq/#").subscribe()
    publish(sensor.client, "lab", *greeting())
    sensor.wait_count("availability", 1)
    site = follow(mosquitto.port, LOGIN)
    wait_for(lambda: site.messages == 2)
    for topic, hears in (("elsewhere", False), ("hushcount/hq/#", True)):
        mosquitto.acl_file("user lab", f"topic read {topic}")
        mosquitto.reload()
        wait_for(lambda: site.hears_sensors == hears)  # noqa: B023
        assert site.connected and "Check that its ACL" in caplog.text


def test_a_site_whose_sensors_are_all_silent_is_not_blamed_on_the_acl(broker, follow, monkeypatch):
    monkeypatch.setattr(feed, "RESUBSCRIBE_S", 1)  # which is how long the broker has to answer
    sensor = broker.subscribe()
    publish(sensor.client, "lab", *greeting())
    sensor.wait_count("availability", 1)
    site = follow((relay := Relay(broker.port)).port)
    wait_for(lambda: relay.sent and relay.sent[0].count(b"hushcount/hq/+/status") > 2)
    assert site.hears_sensors and site.messages == 2
    relay.close()


def test_a_refused_subscription_is_named_and_made_again(mosquitto, follow, tmp_path):
    plugin = next(Path("/usr/lib").glob("*/mosquitto_dynamic_security.so"), None)
    if not plugin:
        pytest.skip("needs Mosquitto's dynamic security plugin")
    access = {"publishClientSend": True, "publishClientReceive": True, "unsubscribe": True}
    control = {"acltype": "publishClientSend", "topic": "$CONTROL/#", "allow": True}
    rules = {
        "defaultACLAccess": access | {"subscribe": False},
        "clients": [],
        "roles": [{"rolename": "admin", "acls": [control]}],
        "groups": [{"groupname": "all", "roles": [{"rolename": "admin"}]}],
        "anonymousGroup": "all",
    }
    (path := tmp_path / "rules.json").write_text(json.dumps(rules))
    mosquitto.start("allow_anonymous true", f"plugin {plugin}", f"plugin_opt_config_file {path}")
    site = follow(mosquitto.port)
    wait_for(lambda: "does not let this login read hushcount/hq/+/" in site.connection)

    allow = {"command": "setDefaultACLAccess", "acls": [{"acltype": "subscribe", "allow": True}]}
    admin = Subscriber(mosquitto.port, "unused").client
    admin.publish("$CONTROL/dynamic-security/v1", json.dumps({"commands": [allow]}))
    wait_for(lambda: site.connection.startswith("Connected"))
    publish(admin, "lab", state(3))
    wait_for(lambda: site.messages)
    admin.loop_stop()


def test_the_hub_needs_neither_retained_messages_nor_qos_1(mosquitto, follow):
    sensor = mosquitto.start("allow_anonymous true", "max_qos 0", "retain_available false")
    site, sender = follow(mosquitto.port), sensor.subscribe().client
    wait_for(lambda: publish(sender, "lab", state(3)) or site.messages)


def test_a_huge_message_never_reaches_the_hub_nor_holds_up_others(broker, follow):
    sensor = broker.subscribe("+/+/+/status")
    publish(sender := sensor.client, "first", greeting()[0])
    sensor.wait_count("status", 1)
    site = follow(broker.port)
    wait_for(lambda: site.news)
    for _ in range(30):  # more than Mosquitto lets be unacknowledged by default
        sender.publish("hushcount/hq/lab/summary", b" " * 200_000, qos=1)
    sender.publish("hushcount/hq/last/summary", b"?", qos=1)
    wait_for(lambda: site.news[-1].room == "last", 10)
    assert "lab" not in {news.room for news in site.news}


@pytest.mark.parametrize("only_mqtt311", [False, True])
def test_a_restarted_hub_gets_the_summaries_that_it_missed_but_no_old_state(
    mosquitto, only_mqtt311
):
    mosquitto.start("allow_anonymous true", "queue_qos0_messages true")
    sender, broker = mosquitto.subscribe().client, Broker(settings(mosquitto.port))
    broker.only_mqtt311, topics = only_mqtt311, Topics("hushcount", "hq", "+")
    with feed.subscribed(broker, topics, site := Site(Clock()), lambda _: None, "hub"):
        wait_for(lambda: publish(sender, "lab", state(0)) or site.messages)
    publish(sender, "lab", state(3), missed := summary(0, 15, 5, shift_s=-NOON))
    sender.publish("sent", qos=1).wait_for_publish()

    news = []
    with feed.subscribed(broker, topics, site := Site(Clock()), news.append, "hub"):
        wait_for(lambda: news)
    assert [each.said for each in news] == [missed]
    assert site.rooms(lambda room: room.state) == [None]
