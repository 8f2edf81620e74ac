"""The hub on one core, with Chromium on its page: a large site live, and a year of history.

usage: python -m benchmarks.hub live [--rooms 10000] [--laps 4] [--postgresql]
       python -m benchmarks.hub year [--rooms 1000] [--postgresql]
       python -m benchmarks.hub pages [--rooms 1000] [--postgresql]

`year` and `pages` time every page and every request of the API. `pages` is the quicker, since it
stores only 14 weeks and leaves out the longer reports. Give `--rooms 40` for a small site.
"""

import argparse
import json
import os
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
import yaml
from playwright.sync_api import sync_playwright

from benchmarks.command_inputs import PASSWORD
from benchmarks.history import store_history
from edge_daemon.config.hub import HistorySettings
from edge_daemon.hub.history.store import History
from edge_daemon.hub.web.login import set_password
from edge_daemon.messages.privacy import ClosedTimes, PrivacySettings
from edge_daemon.messages.status import STOPPED
from tests.rig.broker import Mosquitto, free_port
from tests.rig.hub import DIRECT, HubProcess, PostgreSql, greeting, publish, state, write_hub_config
from tests.rig.waiting import wait_for

INTERVAL_S = 20
# By its address: what a page draws last.
PAGES = {"now": ".tile", "room?room=r7": ".heat", "health": ".rows", "notice?room=r7": "article"}
STORED_PAGES = {"use": ".weeks", "accuracy": ".scores", "headcount": ".counter"}
READS = (
    *("api/site", "api/rooms", "api/changes", "api/history?room=r7", "api/use", "api/use.csv"),
    *("api/trend", "api/accuracy", "api/accuracy.csv", "api/points.csv", "metrics"),
)
NIGHT = ClosedTimes("19:00", "07:00", (6, 7), "Europe/Berlin")
PRIVACY = PrivacySettings(5, INTERVAL_S, NIGHT, 60, True, True, False, False, True)
REPEATS = 3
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

    def timed(self, action, in_browser=False):
        """The slowest of its repeats."""
        meters = {"browser_cpu_s": browser_cpu_s} if in_browser else {}
        meters |= {"hub_cpu_s": self.cpu_s, "elapsed_s": time.monotonic}
        worst = dict.fromkeys(meters, 0)
        for _ in range(REPEATS):
            before = {name: read() for name, read in meters.items()}
            action()
            # The clock is read nearest to the action, since the other meters take time.
            for name, read in reversed(meters.items()):
                worst[name] = max(worst[name], round(read() - before[name], 2))
        return worst

    def time_pages(self, pages):
        """Each from a blank tab until it is drawn."""
        tab = self.browser.new_page()

        def load(name):
            tab.goto("about:blank")
            tab.goto(f"{self.hub.url}#/{name}")
            tab.evaluate(DRAWN, pages[name])

        load("now")  # the browser's own start
        times = {name: self.timed(lambda name=name: load(name), in_browser=True) for name in pages}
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


def time_api(bench):
    def ask(path, body=None):
        with DIRECT.open(bench.hub.url + path, body and json.dumps(body).encode()) as answer:
            return answer.read()

    # Only a room that is unlisted and has stopped can be retired.
    unlisted, entries = [f"old{number}" for number in range(REPEATS)], []
    for room in unlisted:
        publish(bench.client, room, *greeting(reason=STOPPED))
    wait_for(lambda: bench.hub.room(unlisted[-1]))
    headcount = {"room": "r7", "people": 3}
    requests = {path: lambda path=path: ask(path) for path in READS} | {
        "api/headcounts": lambda: entries.append(json.loads(ask("api/headcounts", headcount))),
        "api/headcounts/undo": lambda: ask("api/headcounts/undo", entries.pop()),
        "api/retire": lambda: ask("api/retire", {"room": unlisted.pop()}),
    }
    return {path: bench.timed(request) for path, request in requests.items()}


def time_login(bench):
    """It restarts the hub with a user, so it comes last."""
    bench.hub.stop()
    set_password(bench.folder / "users", "ann", PASSWORD)
    settings = yaml.safe_load(bench.config.read_text())
    settings["web"]["users_file"] = "users"
    bench.config.write_text(yaml.safe_dump(settings))
    bench.hub = HubProcess(bench.config)
    bench.stack.callback(bench.hub.stop)
    tab, url = bench.browser.new_page(), bench.hub.url

    def sign_in_and_out():
        form = {"user": "ann", "password": PASSWORD}
        tab.request.post(f"{url}login", form=form, fail_on_status_code=True)
        tab.request.post(f"{url}logout", fail_on_status_code=True)

    return {
        "page": bench.timed(lambda: tab.goto(f"{url}login"), in_browser=True),
        "sign_in_and_out": bench.timed(sign_in_and_out),
    }


def pages(bench):
    one_room = "room_id = (SELECT id FROM rooms WHERE room = 'r7')"
    store_history(bench.database, bench.rooms, weeks=14, rows_of=one_room)
    start_on_history(bench)
    return {
        "pages": bench.time_pages(PAGES | STORED_PAGES),
        "api": time_api(bench),
        "login": time_login(bench),
    }


def year(bench):
    rows = store_history(bench.database, bench.rooms, weeks=53)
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
        "year_trend": lambda: bench.hub.get("trend", **whole_year),
    }
    return {
        "rows": rows,
        "daily_backup_s": backup_s,
        "sqlite_mb": sum(file.stat().st_size for file in bench.folder.glob("*.sqlite")) >> 20,
        "pages": bench.time_pages(PAGES | STORED_PAGES | {f"use?from={month['from']}": ".weeks"}),
        "reports": {name: bench.timed(ask) for name, ask in reports.items()},
        "api": time_api(bench),
        "hub_peak_mb": bench.peak_mb(),
        "login": time_login(bench),
    }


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
