"""The hub's command, with Mosquitto, a mail server and a webhook."""

import time

import numpy as np
import soundfile

from tests.rig.alerts import SECRET, write_alerts_config
from tests.rig.broker import free_port
from tests.rig.hub import greeting, publish, state
from tests.rig.parts import room
from tests.rig.waiting import wait_for

AFTER_S = 6
TITLES = ["1 problem found", "1 problem mended"]


def healths(hub):
    return [each["health"] for each in hub.get("rooms")]


def subjects(mail):
    return [each["Subject"].removeprefix("hushcount at hq: ") for each in mail.mails]


def test_a_killed_sensor_gives_one_alert_and_one_recovery(
    broker, tmp_path, start_hub, start_sensor, mail, webhook
):
    soundfile.write(talk := tmp_path / "talk.wav", np.tile(room(2, 10), 60), 16_000)
    # A loaded machine may be slow, but only the kill should silence a sensor.
    sampling = {"window_s": 2, "interval_s": 5}
    listener = broker.subscribe("+/+/+/state")
    sensors = {name: start_sensor("--input", talk, room=name, **sampling) for name in ("a", "b")}
    dead = f"mailto://hub:{SECRET}@127.0.0.1:{free_port()}?from=hub@example.org&to=it@example.org"
    urls, rooms = [dead, mail.url, webhook.url], "room,name\na,Board room\nb,Attic"
    config = write_alerts_config(tmp_path, broker.port, urls, rooms, AFTER_S / 60)
    wait_for(lambda: len({message.topic for message in listener.messages}) == 2, 120)
    hub = start_hub(config)
    wait_for(lambda: healths(hub) == ["ok", "ok"], 60)

    sensors["a"].kill()
    wait_for(lambda: mail.mails and webhook.posts, 60)
    (warning,) = wait_for(lambda: hub.get("site")["warnings"])
    assert "Can't send alerts to line 1" in warning
    hub.stop()
    assert SECRET not in warning + hub.log and "127.0.0.1" not in warning

    start_hub(config)
    start_sensor("--input", talk, room="a", **sampling)
    wait_for(lambda: len(mail.mails) > 1 and len(webhook.posts) > 1, 120)
    assert subjects(mail) == webhook.titles == TITLES
    for text in (mail.mails[0].get_content(), webhook.posts[0]["message"]):
        assert text.startswith("Board room (a): Its sensor has stopped reporting. Check its power")


def test_a_broker_outage_among_1000_rooms_gives_one_alert(
    broker, tmp_path, start_hub, mail, webhook
):
    names = [f"room-{number}" for number in range(1000)]
    urls, rooms = [mail.url, webhook.url], "\n".join(["room", *names])
    hub = start_hub(write_alerts_config(tmp_path, broker.port, urls, rooms, AFTER_S / 60))

    def join():
        client = broker.subscribe("unused").client
        hub.wait_subscribed(client)
        for name in names:
            publish(client, name, *greeting(60), state(2))
        wait_for(lambda: time.sleep(0.5) or set(healths(hub)) == {"ok"}, 60)

    join()
    broker.stop()
    wait_for(lambda: mail.mails and webhook.posts, 60)
    broker.start()
    join()
    wait_for(lambda: len(mail.mails) > 1 and len(webhook.posts) > 1, 60)
    assert subjects(mail) == webhook.titles == TITLES
    assert "Can't reach the broker" in webhook.posts[0]["message"]
