import os
import pty
import subprocess
import time

import pytest

from edge_daemon.host.clock import SimulatedClock
from edge_daemon.hub.site import Site
from edge_daemon.hub.site_view import SiteLines, SiteTable
from edge_daemon.messages.state import Basis, Occupancy, State
from tests.rig.parts import NOON
from tests.rig.sensor import patched, write_config

LISTENING = b'{"reason": "listening"}'
WITHOUT_THE_EXTRA = patched(
    "import sys\nsys.modules.update(dict.fromkeys('aiohttp sqlalchemy bacpypes3 tzlocal'.split()))"
)


def state(at):
    return State(at, 3, Occupancy(3, 3, 4, True, 0, True, Basis.SEATS), None, 4).encode()


class Watch:
    def __init__(self):
        self.clock = SimulatedClock(NOON)
        self._site = Site(self.clock)
        self._site.set_connection(True, "")
        self._table, self.lines = SiteTable(self._site), SiteLines(self._site)

    def take(self, topic, payload, retained=False):
        self._table.take(news := self._site.take(f"hushcount/hq/{topic}", payload, retained))
        return "; ".join(self.lines.take(news))

    def rows(self):
        return self._table.rows(self.clock.wall())[1:]


def test_a_crashed_sensor_comes_first_with_no_count_and_not_its_stale_reason():
    watch = Watch()
    for room in ("a", "lab"):
        watch.take(f"{room}/status", LISTENING)
        watch.take(f"{room}/state", state(NOON))
    assert watch.take("lab/availability", b"offline") == "lab offline"
    watch.clock.sleep(30)
    assert watch.rows() == [
        ["lab", "", "-", "30 s", "offline", "connection lost", "10", "▃"],
        ["a", "", "3", "30 s", "online", "listening", "4", "▃"],
    ]


def test_an_old_state_is_not_shown_as_fresh():
    watch = Watch()
    assert (
        watch.take("lab/state", state(1_577_836_800)) == "lab state set aside: its time is not now"
    )
    assert watch.rows() == [["lab", "", "-", "-", "unknown", "", "10", ""]]


def test_a_retained_online_is_not_believed():
    watch = Watch()
    watch.take("lab/status", LISTENING, retained=True)
    assert watch.take("lab/availability", b"online", retained=True) == "lab unconfirmed"
    watch.clock.sleep(71)
    assert watch.rows() == [["lab", "", "-", "-", "unknown", "silent", "10", ""]]
    assert watch.lines.fallen_silent() == ["lab silent"] and not watch.lines.fallen_silent()
    assert watch.take("lab/state", state(NOON + 71)).startswith("lab online; lab participants=3")


def test_the_last_20_values_are_drawn_and_a_long_payload_is_unreadable():
    watch = Watch()
    for _ in range(25):
        watch.take("lab/state", state(NOON))
    assert watch.take("lab/state", state(NOON).ljust(4097)) == "lab unreadable state"
    assert watch.rows()[0][-1] == "▃" * 20


@pytest.mark.parametrize("terminal", [False, True])
def test_watch_draws_a_table_or_prints_plain_lines(broker, tmp_path, terminal):
    client = broker.subscribe().client
    client.publish("hushcount/hq/a/status", '{"reason": "\\u001b]0;owned\\u202e"}', retain=True)
    client.publish("hushcount/hq/a/state", b"[" * 4000, qos=1, retain=True).wait_for_publish()
    reader, writer = pty.openpty() if terminal else os.pipe()
    config = write_config(tmp_path / "room.yaml", broker.port)
    if terminal:  # the hub's config serves too
        config.write_text(f"site: hq\nmqtt: {{host: 127.0.0.1, port: {broker.port}}}\nweb: {{}}")
    command = ["timeout", "60", *WITHOUT_THE_EXTRA, "watch", "--config", config]
    with subprocess.Popen(command, stdout=writer) as watch:
        os.close(writer)
        shown = b""
        while "会議室".encode() not in shown or b"owned" not in shown:
            shown += (more := os.read(reader, 65_536))
            assert more
            for room in ("elsewhere/other", "hq/会議室"):
                client.publish(f"hushcount/{room}/state", state(time.time()))
        watch.terminate()
    text = shown.decode(errors="replace")
    assert "\x1b]" not in text and "\u202e" not in text and "other" not in text
    assert ("\x1b[" in text) == ("availability" in text) == terminal
    assert terminal or "会議室 participants=3 talkers=3 occupied=yes ventilate_for=4" in text


@pytest.mark.parametrize(
    ("setting", "named"),
    [("web: {port: 99999}", "web.port"), ("room: lab\nsampling: {interval_s: x}", "interval_s")],
)
def test_a_mistake_in_either_kind_of_config_is_named(tmp_path, setting, named):
    (config := tmp_path / "config.yaml").write_text(f"site: hq\n{setting}\n")
    command = [*WITHOUT_THE_EXTRA, "watch", "--config", config]
    error = subprocess.run(command, capture_output=True, text=True, timeout=60).stderr
    assert named in error and "unknown key" not in error
