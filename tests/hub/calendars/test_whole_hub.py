"""The `hub` command, with every kind of calendar."""

import sqlite3
import time
from contextlib import closing

from edge_daemon.host.clock import iso_time
from tests.rig.calendars.feeds import calendar, event
from tests.rig.calendars.service import ORGANISER, TITLE
from tests.rig.hub import write_hub_config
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
    first, last = (iso_time(at).replace("-", "").replace(":", "") for at in (start, end))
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
