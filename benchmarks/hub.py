"""The hub on one core, with Chromium on its page: a large site live, and a year of history.

usage: python -m benchmarks.hub live [--rooms 10000] [--laps 4] [--postgresql]
       python -m benchmarks.hub year [--rooms 1000] [--postgresql]
       python -m benchmarks.hub pages [--rooms 1000] [--postgresql]

`pages` is the quick part of `year`: it stores only what the pages read, and times only them.
"""

import argparse
import json
import os
import random
import re
import shutil
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import sync_playwright
from sqlalchemy import create_engine, text

from edge_daemon.config.hub import HistorySettings
from edge_daemon.hub.history import headcounts
from edge_daemon.hub.history.headcounts import Check, Headcount
from edge_daemon.hub.history.quarters import Account, Figures, Part
from edge_daemon.hub.history.store import History
from edge_daemon.hub.history.stored_room import StoredRoom
from edge_daemon.messages.privacy import ClosedTimes, PrivacySettings
from edge_daemon.messages.state import Basis
from tests.rig.broker import Mosquitto, free_port
from tests.rig.hub import HubProcess, PostgreSql, greeting, publish, state, write_hub_config
from tests.rig.waiting import wait_for

INTERVAL_S = 20
DAY_S = 86_400
# By its address: what a page draws last.
PAGES = {"now": ".tile", "room?room=r7": ".heat", "health": ".rows", "notice?room=r7": "article"}
STORED_PAGES = {"use": ".weeks", "accuracy": ".scores", "headcount": ".counter"}
NIGHT = ClosedTimes("19:00", "07:00", (6, 7), "Europe/Berlin")
PRIVACY = PrivacySettings(5, INTERVAL_S, NIGHT, 60, True, True, False, False, True)
CHECKS_PER_ROOM = 20
# Polling would have Chromium draw frames, and count them as the page's CPU time.
DRAWN = """(selector) => new Promise((done, fail) => {
  const drawn = () => requestAnimationFrame(() => setTimeout(done));
  const look = () => document.querySelector(selector) && drawn();
  new MutationObserver(look).observe(document.body, { childList: true, subtree: true });
  look();
  setTimeout(fail, 120_000, new Error(`The page has no ${selector}.`));
})"""
# Notes when each tile first shows each count.
WATCH_TILES = """() => {
  window.shown = {};
  new MutationObserver((changes) => changes.forEach(({ target }) => {
    const count = target.matches(".tile") && target.querySelector(".people")?.textContent;
    if (count) shown[`${target.hash.split("=")[1]} ${count}`] ??= Date.now() / 1000;
  })).observe(document.querySelector("main"), { childList: true, subtree: true });
}"""


class Bench:
    def __init__(self, stack, rooms, postgresql):
        self.stack, self.rooms = stack, [f"r{number}" for number in range(rooms)]
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.database = str(self.folder / "history.sqlite")
        if postgresql:
            stack.callback((server := PostgreSql()).remove)
            self.database = server.new_database()
        # As docs/deploy.md sets it. The default drops many of a large site's retained messages.
        broker = Mosquitto(self.folder).start("allow_anonymous true", "max_queued_messages 100000")
        stack.callback(broker.stop)
        self.client = broker.subscribe("unused").client
        # Each floor's rooms are spread over the interval, and so are the tiles on the screen.
        rows = (f"{room},Room {n},{n % 40},{4 + n % 12}" for n, room in enumerate(self.rooms))
        self.config = write_hub_config(
            self.folder,
            broker.port,
            "\n".join(["room,name,floor,capacity", *rows]),
            history={"database": self.database},
            bacnet={"address": "127.0.0.1/32", "device_id": 1, "port": free_port()},
        )
        playwright = stack.enter_context(sync_playwright())
        self.browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

    def start_hub(self):
        status, online = greeting()
        for number, room in enumerate(self.rooms):
            privacy = replace(PRIVACY, array=number % 10 > 0)  # so that some rooms differ
            publish(self.client, room, replace(status, privacy=privacy), online)
        self.client.publish("sent", qos=1).wait_for_publish()
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {min(cores)})
        self.hub = HubProcess(self.config)
        os.sched_setaffinity(0, cores)
        self.stack.callback(self.hub.stop)
        wait_for(lambda: self.hub.get("site")["messages"] == 2 * len(self.rooms))

    def cpu_s(self):
        return sum(psutil.Process(self.hub.pid).cpu_times()[:2])

    def peak_mb(self):
        status = Path(f"/proc/{self.hub.pid}/status").read_text()
        return round(int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024)

    def timed(self, action):
        """The slowest of three."""
        times = []
        for _ in range(3):
            before = np.array([self.cpu_s(), browser_cpu_s(), time.monotonic()])
            action()
            ended = time.monotonic()
            times.append([self.cpu_s(), browser_cpu_s(), ended] - before)
        names = "hub_cpu_s", "browser_cpu_s", "elapsed_s"
        return dict(zip(names, np.max(times, axis=0).round(2), strict=True))

    def time_pages(self, pages):
        """Each from a blank tab until it is drawn."""
        tab = self.browser.new_page()

        def load(name):
            tab.goto("about:blank")
            tab.goto(f"{self.hub.url}#/{name}")
            tab.evaluate(DRAWN, pages[name])

        load("now")  # the browser's own start
        times = {name: self.timed(lambda name=name: load(name)) for name in pages}
        tab.close()
        return times


def browser_cpu_s():
    """Of all Chromium's processes, those that have ended included."""
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4]) * process.name().startswith("chrom")
    return total


def live(bench, laps):
    bench.start_hub()
    hub, size, sent = bench.hub, len(bench.rooms), {}
    page = bench.browser.new_page(viewport={"width": 1920, "height": 1080})
    page.goto(hub.url)
    page.wait_for_selector(".tile")
    page.evaluate(WATCH_TILES)

    def report():
        for turn in range(laps * size):
            lap, number = divmod(turn, size)
            due = began + turn * INTERVAL_S / size
            time.sleep(max(due - time.time(), 0))
            sent[f"r{number} {lap % 8 + 1}"] = time.time()
            publish(bench.client, bench.rooms[number], state(lap % 8 + 1, due))

    began, cpu_s = time.time(), bench.cpu_s()
    (sensors := threading.Thread(target=report)).start()
    while sensors.is_alive():
        page.wait_for_timeout(500)
    load = (bench.cpu_s() - cpu_s) / (time.time() - began)
    page.wait_for_timeout(3000)
    behind_s = [at - sent[key] for key, at in page.evaluate("shown").items()]
    tiles = page.locator(".tile").count()
    page.close()
    result = {
        "states_sent": laps * size,
        "states_dropped": (laps + 2) * size - hub.get("site")["messages"],
        "hub_cpu_percent": round(100 * load, 1),
        "tile_changes_missed": laps * tiles - len(behind_s),
        "page_behind_s": {"median": round(np.median(behind_s), 2), "max": round(max(behind_s), 2)},
        "pages": bench.time_pages(PAGES | {"use": ".rows"}),
        "hub_peak_mb": bench.peak_mb(),
    }
    hub.stop()
    history = History(HistorySettings(bench.database), "hq")
    history.database.open()
    starts = range(int(began) // 900 * 900, int(time.time()) + 1, 900)
    heard_s = sum(int(quarter[1].sum()) for quarter in history.of_site(starts))
    return result | {"seconds_not_stored": (laps - 1) * INTERVAL_S * size - heard_s}


def start_on_history(bench):
    """Returns the seconds that the first daily backup took."""
    bench.start_hub()
    began = time.monotonic()
    if bench.folder.joinpath("history.sqlite").exists():  # it would share the core with the pages
        wait_for(lambda: list(bench.folder.glob("backups/*.sqlite")), 600)
    backup_s = round(time.monotonic() - began, 1)
    for room in bench.rooms:
        publish(bench.client, room, state(3))
    return backup_s


def pages(bench):
    store_history(bench, weeks=14, rows_of="room_id = (SELECT id FROM rooms WHERE room = 'r7')")
    start_on_history(bench)
    return {"pages": bench.time_pages(PAGES | STORED_PAGES)}


def year(bench):
    rows = store_history(bench, weeks=53)
    backup_s = start_on_history(bench)
    today = date.fromisoformat(bench.hub.get("site")["today"])
    month, whole_year = ({"from": today - timedelta(days)} for days in (30, 364))
    always = {"start": "00:00", "end": "24:00", "days": "1,2,3,4,5,6,7"}
    assert all(room["share_heard"] > 0.99 for room in bench.hub.get("use", **whole_year)["rooms"])
    reports = {
        "month": lambda: bench.hub.get("use", **month),
        "month_csv": lambda: bench.hub.fetch("use.csv", **month),
        "month_all_hours": lambda: bench.hub.get("use", **month, **always),
        "year": lambda: bench.hub.get("use", **whole_year),
        "trend": lambda: bench.hub.get("trend"),
        "year_trend": lambda: bench.hub.get("trend", **whole_year),
        "accuracy": lambda: bench.hub.get("accuracy"),
    }
    return {
        "rows": rows,
        "daily_backup_s": backup_s,
        "sqlite_mb": sum(file.stat().st_size for file in bench.folder.glob("*.sqlite")) >> 20,
        "pages": bench.time_pages(PAGES | STORED_PAGES | {f"use?from={month['from']}": ".weeks"}),
        "reports": {name: bench.timed(ask) for name, ask in reports.items()},
        "hub_peak_mb": bench.peak_mb(),
    }


def store_history(bench, weeks, rows_of="TRUE"):
    """One random day through the hub's own writer, which the database copies to the others."""
    history, chance = History(HistorySettings(bench.database), "hq"), random.Random(0)
    history.database.open()
    history.add_rooms([StoredRoom(room) for room in bench.rooms])
    numbers = {room.room: number for number, room in history.rooms().items()}
    first = int(time.time()) // 900 * 900 - 7 * weeks * DAY_S
    for start in range(first, first + DAY_S, 900):
        busy = 0.5 if 7 <= start % DAY_S // 3600 < 17 else 0.02
        parts = []
        for room in bench.rooms:
            people = chance.randint(1, 8) if chance.random() < busy else 0
            used_s = people and chance.randint(1, 900)
            high = people and people + 1
            sums = 900, used_s, people * used_s, high * used_s
            figures = Figures(*sums, people, high, seats_s=used_s)
            parts.append(Part(room, start, Account.from_stored(900, None, *figures)))
        history.write(parts, numbers)
    store_headcounts(history, bench.rooms, chance)
    history.database.close()
    url = bench.database.replace("postgresql:", "postgresql+psycopg:")
    engine = create_engine(url if "://" in url else f"sqlite:///{url}")
    copies = (
        "INSERT INTO quarters SELECT start + :s, room_id, heard_s, in_use_s, person_s, high_s, "
        "peak, peak_high, includes_hold, counted_until + :s, gaps, seats_s, voices_s, presence_s, "
        f"no_sign_s FROM quarters WHERE start < :end AND {rows_of}",
        "INSERT INTO packed_quarters SELECT site, start + :s, figures FROM packed_quarters "
        "WHERE start < :end",
    )
    for day in range(1, 7 * weeks):
        with engine.begin() as connection:
            for copy in copies:
                connection.execute(text(copy), {"s": day * DAY_S, "end": first + DAY_S})
    with engine.begin() as connection:
        rows = connection.scalar(text("SELECT count(*) FROM quarters"))
    engine.dispose()
    return rows


def store_headcounts(history, rooms, chance):
    entries = []
    for number, room in enumerate(rooms * CHECKS_PER_ROOM):
        said = chance.randint(0, 8)
        check = Check.of(max(said + chance.randint(-1, 2), 0), state(said, basis=Basis.SEATS))
        entries.append(Headcount(str(number), room, time.time(), check))
    headcounts.add(history, entries)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("what", choices=("live", "year", "pages"))
    parser.add_argument("--rooms", type=int)
    parser.add_argument("--laps", type=int, choices=range(2, 9), default=4)
    parser.add_argument("--postgresql", action="store_true")
    arguments = parser.parse_args()
    rooms = arguments.rooms or (10_000 if arguments.what == "live" else 1000)
    runs = {"live": lambda bench: live(bench, arguments.laps), "year": year, "pages": pages}
    with ExitStack() as stack:
        bench = Bench(stack, rooms, arguments.postgresql)
        result = runs[arguments.what](bench)
    print(json.dumps({"rooms": rooms, **result}, indent=1))


if __name__ == "__main__":
    main()
