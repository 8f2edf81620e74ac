import base64
import subprocess
from urllib.error import HTTPError
from urllib.request import Request

import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from edge_daemon.host.clock import Clock
from edge_daemon.hub.bookings.live import RoomCalendar
from edge_daemon.hub.problems import Problems
from edge_daemon.hub.web.login import set_password
from edge_daemon.hub.web.metrics import HubMetrics
from edge_daemon.messages.faults import Fault
from edge_daemon.messages.status import LISTENING, NO_SIGNAL, PAUSED, Heartbeat, Status
from tests.rig.history import Recording
from tests.rig.hub import DIRECT, greeting, publish, state, write_hub_config
from tests.rig.parts import NOON, need_programs
from tests.rig.waiting import wait_for

NAME = 'Café "x"} 1 \\'


def samples(page, metric, *labels):
    (family,) = (f for f in text_string_to_metric_families(page) if f.name == f"hushcount_{metric}")
    return {tuple(map(sample.labels.get, labels)) for sample in family.samples if sample.value}


def test_prometheus_gets_each_rooms_health_with_the_hubs_login(broker, tmp_path, start_hub):
    need_programs("promtool")
    set_password(tmp_path / "users", "prometheus", "a long password")
    config = write_hub_config(tmp_path, broker.port, "room\nghost", {"users_file": "users"})
    hub = start_hub(config, Clock())
    with pytest.raises(HTTPError, match="401"):
        DIRECT.open(f"{hub.url}metrics")

    def scrape():
        login = base64.b64encode(b"prometheus:a long password").decode()
        request = Request(f"{hub.url}metrics", headers={"Authorization": f"Basic {login}"})
        with DIRECT.open(request) as answer:
            return answer.read().decode()

    client = broker.subscribe("unused").client
    publish(client, "elm", *greeting(reason="stopped"))
    publish(client, "oak", Status(LISTENING, NAME, None, None, 60, (Fault.ARRAY_DEAD,)))
    wait_for(lambda: "array_dead" in (publish(client, "oak", state(3)) or scrape()))
    page = scrape()
    subprocess.run(["promtool", "check", "metrics"], input=page, text=True, check=True)
    assert samples(page, "room_health", "room", "name", "health") == {
        ("oak", NAME, "ok"),
        ("elm", "elm", "silent"),
        ("ghost", "ghost", "never_seen"),
    }
    problems = {("oak", "array_dead"), ("elm", "silent"), ("ghost", "never_seen")}
    assert samples(page, "room_problem", "room", "code") == problems
    assert not samples(page, "hub_problem", "code")
    broker.stop()
    wait_for(lambda: samples(scrape(), "hub_problem", "code") == {("broker",)})
    assert not samples(scrape(), "room_problem", "code")


@pytest.mark.parametrize("reason", [LISTENING, NO_SIGNAL])
def test_metrics_show_neither_people_nor_a_pause(tmp_path, reason):
    hub = Recording(tmp_path)
    metrics, pages = HubMetrics("hq", Problems(hub.site, hub.recorder)), set()
    for said, people in ((reason, 0), (reason, 5), (PAUSED, None), (PAUSED, None), (reason, 2)):
        hub.send(*greeting(reason=said), Heartbeat(NOON))
        if said == LISTENING:
            hub.send(state(people, NOON))
        pages.add(generate_latest(metrics).decode())
    (page,) = pages
    assert samples(page, "room_health", "health") == {("ok" if reason == LISTENING else "deaf",)}
    hub.stop()


def test_metrics_do_not_show_which_room_was_a_no_show(tmp_path):
    hub = Recording(tmp_path)
    hub.send(*greeting(), state(0, NOON))
    hub.site.set_calendar("lab", RoomCalendar(is_read=True, release_fault="It failed."))
    page = generate_latest(HubMetrics("hq", Problems(hub.site, hub.recorder))).decode()
    assert samples(page, "hub_problem", "code") == {("release_failed",)}
    assert not samples(page, "room_problem", "room")
    hub.stop()
