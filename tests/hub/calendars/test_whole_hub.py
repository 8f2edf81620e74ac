"""The `hub` command, with every kind of calendar."""

import csv
import logging
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from itertools import product

from edge_daemon.config.hub import load_hub_config
from edge_daemon.config.spreadsheet import read_rooms
from edge_daemon.host.clock import iso_time
from edge_daemon.hub.calendars import budget
from edge_daemon.hub.service import Hub
from tests.rig.bookings import EMPTY, MOTION, at
from tests.rig.calendars.feeds import calendar, event
from tests.rig.calendars.service import ORGANISER, TITLE
from tests.rig.hub import greeting, publish, topic, write_hub_config
from tests.rig.waiting import wait_for

CELLS = {
    "oak": "oak@example.org",
    "elm": "c_1@resource.calendar.google.com",
    "ash": "ash.ics",
    "fir": "broken.ics",
    "yew": "unknown@example.org",
}


def test_no_title_or_address_reaches_the_history_the_log_or_the_api(
    tmp_path, broker, stand_ins, start_hub
):
    start = int(time.time()) - 60
    end = start + 3600
    stand_ins.microsoft.book(CELLS["oak"], start, end)
    stand_ins.google.book(CELLS["elm"], start, end)
    first, last = (iso_time(when).replace("-", "").replace(":", "") for when in (start, end))
    (tmp_path / "ash.ics").write_text(calendar(event(f"DTSTART:{first}", f"DTEND:{last}")))
    (tmp_path / "broken.ics").write_text(calendar(event(f"DTSTART:{TITLE} {ORGANISER}")))
    rooms = "room,calendar\n" + "".join(f"{room},{cell}\n" for room, cell in CELLS.items())
    hub = start_hub(write_hub_config(tmp_path, broker.port, rooms, calendars=stand_ins.settings))

    def history():
        with closing(sqlite3.connect(tmp_path / "history.sqlite")) as database:
            return "\n".join(database.iterdump())

    wait_for(lambda: all(hub.room(room)["booking"] for room in ("oak", "elm", "ash")), 120)
    wait_for(lambda: all(why in str(hub.get("rooms")) for why in ("HTTP 404", "number 1")), 120)
    wait_for(lambda: history().count(str(start)) >= 3, 120)
    shown = f"{hub.get('rooms')} {hub.get('site')} {hub.log} {history()}"
    for private in (TITLE, ORGANISER, *CELLS.values()):
        assert private not in shown


def test_a_no_show_goes_from_the_broker_to_the_services_and_the_report(
    tmp_path, broker, stand_ins, start_hub, caplog
):
    caplog.set_level(logging.DEBUG)
    clock, cells = stand_ins.clock, {**CELLS, "yew": "yew@example.org"}
    services = {"oak": stand_ins.microsoft, "elm": stand_ins.google, "yew": stand_ins.microsoft}
    meetings = {
        room: [service.book(cells[room], at(m), at(m + 60), series="daily") for m in (0, 1440)]
        for room, service in services.items()
    }
    rooms = "room,calendar\nash,\n" + "".join(f"{room},{cells[room]}\n" for room in services)
    settings = {"calendars": stand_ins.settings, "bookings": {"grace_minutes": 2, "release": True}}
    hub = start_hub(write_hub_config(tmp_path, broker.port, rooms, **settings), clock)
    sensors = broker.subscribe("nothing").client
    hub.wait_subscribed(sensors)
    wait_for(lambda: all(hub.room(room)["booking"] for room in services), 120)
    status, online = greeting()
    for step in range(7):
        clock.sleep(20 * (step > 0))
        for room in services:
            state = replace(MOTION if (room, step) == ("yew", 3) else EMPTY, time=clock.wall())
            publish(sensors, room, replace(status, motion_working=True), online, state)
        hub.catch_up(sensors)

    def no_longer_booked():
        return {room["room"] for room in hub.get("rooms") if not room["booking"]}

    def held_until(room):
        return hub.get("history", room=room)["bookings"][0]["held_until"][11:16]

    wait_for(lambda: no_longer_booked() == {"oak", "elm", "ash"}, 120)
    wait_for(lambda: held_until("oak") == held_until("elm") == "13:02", 120)
    declined = {room: [each.declined for each in series] for room, series in meetings.items()}
    assert declined == {"oak": [True, False], "elm": [True, False], "yew": [False, False]}
    assert "first 2 minutes" in meetings["oak"][0].note == meetings["elm"][0].note
    table = hub.fetch("use.csv").decode("utf-8-sig")
    no_shows = {row["room"]: row["no_shows"] for row in csv.DictReader(table.splitlines())}
    assert no_shows == {"oak": "1", "elm": "1", "yew": "0", "ash": ""}

    answers = [hub.get(path) for path in ("rooms", "site", "use")] + [
        hub.get("history", room="oak")
    ]
    stored = [file.read_bytes() for file in tmp_path.glob("history.sqlite*")]
    shown = f"{answers} {table} {stored} {caplog.text}"
    for private in (TITLE, ORGANISER, "@example.org", "calendar.google.com"):
        assert private not in shown


def test_releases_beyond_the_budget_wait_for_it_and_hold_up_nothing(
    tmp_path, stand_ins, monkeypatch
):
    monkeypatch.setattr(budget, "_BURST", 4)
    stand_ins.skip_the_sockets(monkeypatch)
    clock, cells = stand_ins.clock, {f"r{n}": f"r{n}@example.org" for n in range(4)}
    meetings = [stand_ins.microsoft.book(cell, at(0), at(60)) for cell in cells.values()]
    rooms = "room,calendar\n" + "".join(f"{room},{cell}\n" for room, cell in cells.items())
    settings = {"calendars": stand_ins.settings, "bookings": {"grace_minutes": 1, "release": True}}
    config = load_hub_config(write_hub_config(tmp_path, 1883, rooms, **settings))
    hub = Hub(config, read_rooms(config.rooms), clock)
    hub.site.set_connection(True, "")
    status, online = greeting()
    released = []
    for _ in range(9):
        state = replace(EMPTY, time=clock.wall())
        for room, sent in product(cells, (replace(status, motion_working=True), online, state)):
            hub.site.take(topic(room, type(sent)), sent.encode())
        hub.recorder.write()
        hub.bookings.catch_up()
        released.append(sum(meeting.declined for meeting in meetings))
        clock.sleep(20)
    hub.history.database.close()
    assert released[2] == 0 and released[3] < 4 and released[-1] == 4
