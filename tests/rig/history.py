"""A hub without its broker, threads or page, so that a test decides when everything happens."""

from zoneinfo import ZoneInfo

from edge_daemon.config.hub import BookingSettings, HistorySettings, HubConfig
from edge_daemon.host.clock import SimulatedClock
from edge_daemon.hub.reports import usage
from edge_daemon.hub.service import Hub
from edge_daemon.messages.summary import Summary
from tests.rig.hub import state, topic
from tests.rig.parts import NOON

DAY_S = 86_400


class Recording:
    def __init__(
        self,
        folder,
        database=None,
        at=NOON,
        site="hq",
        listed=(),
        bacnet=None,
        calendars=None,
        bookings=None,
        **history,
    ):
        self.clock = at if isinstance(at, SimulatedClock) else SimulatedClock(at)
        self.path = folder / "history.sqlite"
        if not (database := str(database or self.path)).startswith("postgresql"):
            history["backup_folder"] = str(folder / "backups")
        config = HubConfig(
            site,
            state_folder=folder,
            time_zone=ZoneInfo("UTC"),
            history=HistorySettings(database, **history),
            bacnet=bacnet,
            bookings=bookings or BookingSettings(),
        )
        hub = Hub(config, listed, self.clock, calendars=calendars)
        self.site, self.history = hub.site, hub.history
        self.recorder, self.upkeep, self.bookings = hub.recorder, hub.upkeep, hub.bookings
        self.site.set_connection(True, "")

    @property
    def warnings(self):
        return list(self.recorder.warnings.values())

    def send(self, *messages, room="lab", retained=False):
        for message in messages:
            self.site.take(topic(room, type(message)), message.encode(), retained)

    def talk(self, seconds, people=3, clock_error_s=0, room="lab", write=True, **details):
        for step in range(seconds // 20 + 1):
            self.clock.sleep(20 * (step > 0))
            self.send(state(people, self.clock.wall() + clock_error_s, **details), room=room)
        if write:
            self.recorder.write()

    def stop(self):
        try:
            self.recorder.write(last=True)
        finally:
            self.history.database.close()

    def figures(self, start=NOON, room="lab"):
        self.recorder.write()
        return self.history.of_room(room, [start]).get(start)

    def stored(self, start=NOON):
        """(heard_s, in_use_s, person_s, peak, peak_high)"""
        found = self.figures(start)
        return found and (*found[:3], found.peak, found.peak_high)

    def in_use_s(self, room="lab"):
        """Of every quarter, by its start."""
        self.recorder.write()
        found = self.history.of_room(room, self.history.starts()[0])
        return {start: figures.in_use_s for start, figures in found.items()}

    def use(self):
        return usage.report(self.history, [NOON + 900 * n for n in range(8)], NOON + DAY_S, ())[1]

    def shown(self):
        return self.site.rooms(lambda room: room.listing.room)


def summary(begin_min, end_min, in_use, shift_s=0, people=2, **changes):
    """As release 0.3.0 sends it, unless `changes` add to it."""
    begin, end, minutes = NOON + 60 * begin_min, NOON + 60 * end_min, end_min - begin_min
    figures = {"minutes_in_use": in_use, "minutes_known": minutes, "peak_high": people + 1}
    times = begin + shift_s, end + shift_s
    return Summary(*times, people, people, minutes, minutes, **figures | changes)
