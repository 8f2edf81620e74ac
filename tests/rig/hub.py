"""A hub to ask questions of, rooms that send what they are told, and a PostgreSQL of our own."""

import json
import os
import shutil
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import yaml

from edge_daemon.config.hub import load_hub_config
from edge_daemon.config.spreadsheet import read_rooms
from edge_daemon.hub.feed import follow
from edge_daemon.hub.service import Hub, session_name
from edge_daemon.messages.state import Occupancy, State
from edge_daemon.messages.status import LISTENING, ONLINE_REASONS, Availability, Status
from edge_daemon.messages.summary import Summary
from edge_daemon.messages.topics import Topics
from edge_daemon.mqtt.broker import Broker
from tests.rig.broker import free_port, is_open
from tests.rig.sensor import HUSHCOUNT
from tests.rig.waiting import wait_for

DIRECT = build_opener(ProxyHandler({}))


def write_hub_config(folder, broker_port, rooms=None, web=None, **settings):
    if rooms:
        (folder / "rooms.csv").write_text(rooms)
        settings["rooms"] = "rooms.csv"
    settings = {
        "site": "hq",
        "time_zone": "Europe/Berlin",
        "mqtt": {"host": "127.0.0.1", "port": broker_port},
        "web": {"port": free_port(), **(web or {})},
        **settings,
    }
    (path := folder / "hub.yaml").write_text(yaml.safe_dump(settings, width=1000))
    return path


def state(people, at=None, high="next", silent_minutes=0, basis=None):
    """None is unknown, and 0 is vacant."""
    high = (people and people + 1) if high == "next" else high
    occupied = None if people is None else people > 0
    low, in_use = people and max(people - 1, 1), occupied and not silent_minutes
    occupancy = Occupancy(
        people, low, high, occupied, silent_minutes, in_use, basis if occupied else None
    )
    return State(at or time.time(), 0 if silent_minutes else min(people or 0, 2), occupancy)


def greeting(interval_s=20, name=None, reason=LISTENING, version="0.3.0"):
    return Status(reason, name, version, "counter 1234", interval_s), Availability(
        reason in ONLINE_REASONS
    )


def topic(room, kind):
    return Topics("hushcount", "hq", room).of(kind)


def publish(client, room, *messages):
    for message in messages:
        retain = isinstance(message, Status | Availability)
        qos = int(isinstance(message, Summary))
        client.publish(topic(room, type(message)), message.encode(), qos, retain)


class _Answering:
    def fetch(self, path, **query):
        with DIRECT.open(f"{self.url}api/{path}?{urlencode(query)}", timeout=60) as response:
            return response.read()

    def get(self, path, **query):
        return json.loads(self.fetch(path, **query))

    def room(self, name):
        return next((room for room in self.get("rooms") if room["room"] == name), {})

    def wait_subscribed(self, client):
        """An unreadable message is counted, and changes nothing else."""
        before = self.get("site")["messages"]

        def arrived():
            client.publish(topic("nowhere", State), b"?")
            return self.get("site")["messages"] > before

        wait_for(arrived)


class HubProcess(_Answering, subprocess.Popen):
    """A running `hushcount hub`."""

    def __init__(self, config, program=HUSHCOUNT):
        self.port = load_hub_config(config).web.port
        self.url = f"http://127.0.0.1:{self.port}/"
        self._log = config.with_suffix(".log")
        with self._log.open("w") as log:
            super().__init__([*program, "hub", "--config", config], stderr=log)
        wait_for(lambda: "The page is at" in self.log or self.poll() is not None, 120)
        assert self.poll() is None and is_open(self.port), self.log

    @property
    def log(self):
        return self._log.read_text()

    def stop(self):
        self.terminate()
        self.wait()


class HubThread(_Answering):
    """The same hub in this process, on any clock."""

    def __init__(self, config_path, clock):
        config, addresses = load_hub_config(config_path), []
        self.hub = Hub(config, read_rooms(config.rooms) if config.rooms else (), clock)
        self.news = threading.Condition()
        self.last_news = None
        topics = Topics("hushcount", "hq", "+")
        feed = follow(Broker(config.mqtt), topics, self.hub.site, session_name(config), self._take)
        self._thread = threading.Thread(target=self.hub.run, args=(feed, addresses.append))
        self._thread.start()
        (self.url,) = wait_for(lambda: addresses)

    def catch_up(self, client):
        """Returns once the hub has taken all that this client has sent."""
        mark = f"mark-{time.monotonic_ns()}"
        client.publish(topic(mark, Summary), b"?", qos=1)  # which overtakes no summary
        with self.news:
            assert self.news.wait_for(lambda: self.last_news == mark, 30)

    def stop(self):
        self.hub.stopping.set()
        self._thread.join()

    def _take(self, news):
        if news.room.startswith("mark-"):
            with self.news:
                self.last_news = news.room
                self.news.notify_all()


class PostgreSql:
    PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)

    def __init__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="hushcount-postgresql-"))
        self._user = None if os.geteuid() else "nobody"  # it refuses to run as root
        if self._user:
            shutil.chown(self._folder, self._user)
        self.port = free_port()
        self._run("initdb", "--auth=trust", "--username=hub", "--no-sync", "--encoding=UTF8")
        self.start()

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self._folder} -F"
        self._run("pg_ctl", "--wait", "--log", self._folder / "log", "--options", options, "start")

    def stop(self):
        self._run("pg_ctl", "--wait", "--mode=fast", "stop")

    def new_database(self, encoding="UTF8"):
        name = f"test{time.monotonic_ns()}"
        options = "--template=template0", f"--encoding={encoding}"
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "hub", *options, name)
        return f"postgresql://hub@127.0.0.1:{self.port}/{name}"

    def remove(self):
        self.stop()
        shutil.rmtree(self._folder)

    def _run(self, program, *words):
        subprocess.run(
            [self.PROGRAMS / program, *words],
            env={"PGDATA": str(self._folder / "data")},
            user=self._user,
            cwd=self._folder,
            stdout=subprocess.DEVNULL,
            check=True,
        )
