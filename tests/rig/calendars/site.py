"""A reader of calendars, and all that it hands over."""

from zoneinfo import ZoneInfo

import yaml

from edge_daemon.config.hub import load_hub_config
from edge_daemon.config.spreadsheet import read_rooms
from edge_daemon.hub.calendars.reader import CalendarReader

BERLIN = ZoneInfo("Europe/Berlin")


class CalendarSite:
    def __init__(self, folder, clock, cells, calendars=None, heading="room,calendar"):
        self.clock, self._list, self._heading = clock, folder / "rooms.csv", heading
        self.rooms, self.bookings, self.spans, self.faults = None, {}, {}, {}
        self.list(cells)
        settings = {"site": "hq", "rooms": "rooms.csv", "calendars": calendars or {}}
        (folder / "hub.yaml").write_text(yaml.safe_dump(settings))
        config = load_hub_config(folder / "hub.yaml")
        self.reader = CalendarReader(config, BERLIN, read_rooms(self._list), self, clock)

    def list(self, cells):
        rows = [self._heading, *(f"{room},{cell}" for room, cell in cells.items())]
        self._list.write_text("\n".join(rows))

    def read(self, after_s=0):
        self.clock.sleep(after_s)
        self.reader.catch_up()
        return self

    def times(self, room="oak"):
        assert room not in self.faults, self.faults[room]
        return [(booking.start, booking.end) for booking in self.bookings[room]]

    def on_rooms(self, rooms):
        self.rooms = rooms

    def on_bookings(self, room, start, end, bookings):
        self.bookings[room], self.spans[room] = bookings, (start, end)
        self.faults.pop(room, None)

    def on_fault(self, room, why):
        self.faults[room] = why
