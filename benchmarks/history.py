"""Weeks of a site's history, stored quickly, for the hub's benchmarks."""

import random
import time

from sqlalchemy import create_engine, text

from edge_daemon.config.hub import HistorySettings
from edge_daemon.hub.history import headcounts
from edge_daemon.hub.history.headcounts import Check, Headcount
from edge_daemon.hub.history.quarters import Account, Figures, Part
from edge_daemon.hub.history.store import History
from edge_daemon.hub.history.stored_room import StoredRoom
from edge_daemon.messages.state import Basis
from tests.rig.hub import state

DAY_S = 86_400
CHECKS_PER_ROOM = 20


def store_history(database, rooms, weeks, rows_of="TRUE"):
    """One random day through the hub's own writer, which the database copies to the others."""
    history, chance = History(HistorySettings(database), "hq"), random.Random(0)
    history.database.open()
    history.add_rooms([StoredRoom(room) for room in rooms])
    numbers = {room.room: number for number, room in history.rooms().items()}
    first = int(time.time()) // 900 * 900 - 7 * weeks * DAY_S
    for start in range(first, first + DAY_S, 900):
        busy = 0.5 if 7 <= start % DAY_S // 3600 < 17 else 0.02
        parts = []
        for room in rooms:
            people = chance.randint(1, 8) if chance.random() < busy else 0
            used_s = people and chance.randint(1, 900)
            high = people and people + 1
            sums = 900, used_s, people * used_s, high * used_s
            figures = Figures(*sums, people, high, seats_s=used_s)
            parts.append(Part(room, start, Account.from_stored(900, None, *figures)))
        history.write(parts, numbers)
    store_headcounts(history, rooms, chance)
    history.database.close()
    url = database.replace("postgresql:", "postgresql+psycopg:")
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
