"""One room with a calendar, lived through minute by minute on a simulated clock."""

from dataclasses import replace

from edge_daemon.config.hub import BookingSettings
from edge_daemon.config.spreadsheet import ListedRoom
from edge_daemon.host.clock import SimulatedClock
from edge_daemon.hub.bookings.report import booked_use
from edge_daemon.hub.calendars.booking import Booking
from edge_daemon.hub.room import WatchedRoom
from edge_daemon.messages.state import Basis, Occupancy, State
from edge_daemon.messages.status import LISTENING
from edge_daemon.outputs.output import Reading, Report
from edge_daemon.outputs.summaries import Summaries
from tests.rig.history import Recording
from tests.rig.hub import greeting
from tests.rig.parts import NOON
from tests.rig.publishing import LAB

EMPTY = State(0, 0, Occupancy(0, 0, 0, False, 30, False, None), motion=False)
HELD = replace(EMPTY, occupancy=Occupancy(3, 2, 4, True, 2, False, Basis.SEATS))
TALK = replace(EMPTY, talkers=2, occupancy=Occupancy(3, 2, 4, True, 0, True, Basis.SEATS))
WORK = replace(EMPTY, occupancy=Occupancy(1, 1, None, True, 9, True, Basis.PRESENCE))
STRAY_TALKER = replace(EMPTY, talkers=1)
MOTION = replace(EMPTY, motion=True)
UNSURE = replace(EMPTY, occupancy=Occupancy(None, None, None, None, 3, None, None))
MOTION_ONLY = replace(EMPTY, talkers=None)
LOST = None
WINDOW = 1 / 3  # in minutes


def at(minute):
    return NOON + round(60 * minute)


def booking(start, end, **details):
    """In minutes from noon."""
    return Booking(at(start), at(end), **{"release_id": f"id-{start}-{end}", **details})


class ListCalendar:
    def __init__(self, bookings):
        self.listed, self.released = list(bookings), []
        self.error = self.on_release = None

    def bookings(self, start, end):
        if self.error:
            raise self.error
        return list(self.listed)

    def release(self, booking, note):
        self.released.append((booking, note))
        if self.on_release:
            return self.on_release()
        self.listed.remove(booking)


class BookedRoom:
    """The clock starts half an hour before noon."""

    def __init__(self, folder, *bookings, database=None, motion_working=True, **settings):
        self.clock = SimulatedClock(at(-30))
        self.calendar = ListCalendar(bookings)
        self.sends_states, self.clock_error_s = True, 0
        self.summaries = []  # they reach the hub only by `deliver_summaries`
        self._output = Summaries(LAB, 20, self.clock)
        self._folder, self._database, self._settings = folder, database, settings
        self._motion_working = motion_working
        self.hub = None
        self.start_hub()

    def start_hub(self, name="lab", formerly=None, **history):
        """The one before ends as if it had crashed."""
        if self.hub:
            self.hub.history.database.close()
        self.name = name
        self.hub = Recording(
            self._folder,
            self._database,
            self.clock,
            listed=[ListedRoom(name, formerly=formerly)],
            calendars={self.name: self.calendar},
            bookings=BookingSettings(**self._settings),
            **history,
        )
        status, online = greeting()
        self.hub.send(replace(status, motion_working=self._motion_working), online, room=self.name)
        self.hub.bookings.catch_up()

    def until(self, minute, state=EMPTY):
        while self.clock.wall() < at(minute):
            self.clock.sleep(20)
            now = self.clock.wall()
            reading = state and Reading(state.talkers, state.occupancy)
            report = Report(now, LISTENING, reading, state and state.motion)
            self.summaries += self._output.on_report(report)
            if state and self.sends_states:
                self.hub.send(replace(state, time=now + self.clock_error_s), room=self.name)
            self.hub.bookings.catch_up()
        return self

    def deliver_summaries(self):
        for message in self.summaries:
            self.hub.site.take(message.topic, message.payload)

    def shown(self):
        return self.hub.site.room(self.name, WatchedRoom.describe)

    def is_no_show(self):
        return self.shown()["booking"]["no_show"]

    def report(self, start=-30, end=240):
        self.hub.recorder.write()
        starts = range(at(start), at(end), 900)
        return booked_use(self.hub.bookings.store, starts, self.clock.wall()).get(self.name)
