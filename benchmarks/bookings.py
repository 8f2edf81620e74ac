"""The CPU time that bookings add to a report and to a room's page.

usage: python -m benchmarks.bookings [--rooms 1000]
"""

import argparse
import json
import random
import tempfile
import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from sqlalchemy import text

from edge_daemon.config.hub import HistorySettings, WorkingHours
from edge_daemon.hub.bookings.report import booked_use, bookings_of_day
from edge_daemon.hub.bookings.store import BookingStore, CalendarReading, StoredBooking
from edge_daemon.hub.history.quarters import Account, Figures, Part
from edge_daemon.hub.history.store import History
from edge_daemon.hub.history.stored_room import StoredRoom
from edge_daemon.hub.reports import usage
from edge_daemon.hub.reports.periods import ReportPeriod

DAY_S, HOUR_S = 86_400, 3600
NOW = datetime(2027, 1, 1, tzinfo=UTC)
ZONE = ZoneInfo("UTC")
DAYS = 365
BOOKINGS_A_DAY = 6
EMPTY, USED = Figures(900, no_sign_s=900), Figures(900, 900, 2700, 3600, 3, 4, seats_s=900)
# Only what the reports read is copied.
COPIES = {
    "packed_quarters": ("site, start + :s, figures", "start"),
    "bookings": (
        "room_id, ends + :s, starts + :s, grace_from + :s, held_until + :s, no_show, release_tried",
        "ends",
    ),
}


def store_a_year(store, rooms):
    """One random day through the hub's own writers, and copies of it."""
    history, chance, now = store.history, random.Random(0), int(NOW.timestamp())
    first = now - DAYS * DAY_S
    history.add_rooms([StoredRoom(room) for room in rooms])
    ids = {room.room: number for number, room in history.rooms().items()}
    accounts = [Account.from_stored(900, None, *figures) for figures in (EMPTY, USED)]
    for start in range(first + 8 * HOUR_S, first + 18 * HOUR_S, 900):
        history.write([Part(room, start, chance.choice(accounts)) for room in rooms], ids)
    readings = {}
    for room in rooms:
        starts = [first + hour * HOUR_S for hour in chance.sample(range(8, 18), BOOKINGS_A_DAY)]
        listed = [StoredBooking(at, at + HOUR_S, at, at + HOUR_S) for at in starts]
        readings[room] = CalendarReading(first, now, now, listed)
    store.save(readings)
    with history.database.transaction() as connection:
        for day in range(1, DAYS):
            if (NOW - timedelta(DAYS - day)).isoweekday() > 5:
                continue
            for table, (columns, when) in COPIES.items():
                own = "room_id IN (SELECT id FROM rooms)" if table == "bookings" else "site = 'hq'"
                first_day = f"SELECT {columns} FROM {table} WHERE {own} AND {when} < :end"
                copy = text(f"INSERT INTO {table} {first_day}")
                connection.execute(copy, {"s": day * DAY_S, "end": first + DAY_S})
        return connection.scalar(text("SELECT count(*) FROM bookings"))


def cpu_s(job, *arguments):
    began = time.process_time()
    job(*arguments)
    return round(time.process_time() - began, 3)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--rooms", type=int, default=1000)
    rooms, now = [f"r{n}" for n in range(parser.parse_args().rooms)], NOW.timestamp()
    with tempfile.TemporaryDirectory() as folder:
        history = History(HistorySettings(f"{folder}/history.sqlite"), "hq")
        history.database.open()
        store = BookingStore(history, 900)
        result = {"rooms": len(rooms), "bookings": store_a_year(store, rooms)}
        for name, days in (("week", 7), ("month", 30), ("year", DAYS)):
            query = {"from": str(NOW.date() - timedelta(days))}
            starts = ReportPeriod.parse(query, NOW.date(), WorkingHours()).starts(ZONE)
            result[name] = {
                "use_s": cpu_s(usage.report, history, starts, now, ()),
                "bookings_s": cpu_s(booked_use, store, starts, now),
                "one_rooms_bookings_s": cpu_s(booked_use, store, starts, now, rooms[0]),
            }
        yesterday = NOW.date() - timedelta(1)
        result["one_rooms_day_s"] = cpu_s(bookings_of_day, store, rooms[0], yesterday, ZONE)
        history.database.close()
    print(json.dumps(result, indent=1))


if __name__ == "__main__":
    main()
