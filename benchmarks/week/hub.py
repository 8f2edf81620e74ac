"""The real hub, with releasing on. Its rooms' calendars are in the two services' stand-ins."""

from contextlib import closing
from dataclasses import dataclass
from datetime import datetime

import pytest

from benchmarks.week.plan import CLOSES, DAY, HOUR, OPENS, SLOT
from benchmarks.week.sensor import MONDAY, ZONE, wall_time
from edge_daemon.config.hub import load_hub_config
from edge_daemon.config.spreadsheet import read_rooms
from edge_daemon.host.clock import SimulatedClock
from edge_daemon.hub.bookings.report import BookedUse, booked_use, bookings_of_day
from edge_daemon.hub.service import Hub
from edge_daemon.lab.evaluation.tracking import PER_MINUTE
from edge_daemon.lab.scenes.visits import SAMPLING
from edge_daemon.messages.summary import PERIOD_S
from tests.rig.calendars.stand_ins import CalendarStandIns
from tests.rig.hub import write_hub_config

# Every grace period ends at such a moment, so to act more often would only take longer.
_ACTS_EVERY = 5 * PER_MINUTE


@dataclass(frozen=True)
class RoomOutcome:
    use: BookedUse  # its row of the report
    no_shows: set[int]  # the starts of those in the report
    released: dict[int, int]  # by the booking's start, the window after which the room declined


def run_hub(folder, sensors):
    """Each room's outcome, by its sensor's name."""
    clock = SimulatedClock(MONDAY)
    stand_ins = CalendarStandIns(folder, clock)
    try:
        with pytest.MonkeyPatch.context() as patch:
            stand_ins.skip_the_sockets(patch)
            meetings, rooms = _book(stand_ins, sensors)
            settings = {"calendars": stand_ins.settings, "bookings": {"release": True}}
            path = write_hub_config(folder, 1883, rooms, time_zone=ZONE.key, **settings)
            config = load_hub_config(path)
            hub = Hub(config, read_rooms(config.rooms), clock)
            with closing(hub.history.database):
                released = _live_through(hub, clock, sensors, meetings)
                return {each.name: _outcome(hub, each, released) for each in sensors}
    finally:
        stand_ins.stop()


def _book(stand_ins, sensors):
    """Each meeting by its room and start, and the list of rooms."""
    services = [
        (stand_ins.microsoft, "example.org"),
        (stand_ins.google, "resource.calendar.google.com"),
    ]
    meetings, rooms = {}, ["room,calendar"]
    for number, sensor in enumerate(sensors):
        service, domain = services[number % len(services)]
        address = f"{sensor.name}@{domain}"
        rooms.append(f"{sensor.name},{address}")
        for start in sensor.plan.bookings:
            times = wall_time(start), wall_time(start + SLOT)
            meetings[sensor.name, start] = service.book(address, *times)
    return meetings, "\n".join(rooms)


def _live_through(hub, clock, sensors, meetings):
    """Gives the window of each release, by the meeting's room and start."""
    hub.site.set_connection(True, "")
    released = {}
    for window in range(max(sensor.plan.days for sensor in sensors) * DAY):
        clock.sleep(wall_time(window) + SAMPLING.window_s - clock.wall())
        for sensor in sensors:
            for message in sensor.messages.get(window, ()):
                hub.site.take(message.topic, message.payload)
        if window % _ACTS_EVERY == 0 and OPENS * HOUR <= window % DAY <= CLOSES * HOUR:
            hub.recorder.write()
            hub.bookings.catch_up()
            released = {key: window for key, each in meetings.items() if each.declined} | released
    hub.recorder.write(last=True)
    return released


def _outcome(hub, sensor, released):
    store, room, end = hub.bookings.store, sensor.name, wall_time(sensor.plan.days * DAY)
    no_shows = set()
    for midnight in range(0, sensor.plan.days * DAY, DAY):
        day = datetime.fromtimestamp(wall_time(midnight), ZONE).date()
        for booking in bookings_of_day(store, room, day, ZONE):
            if booking["no_show"]:
                since_s = datetime.fromisoformat(booking["start"]).timestamp() - MONDAY
                no_shows.add(round(since_s / SAMPLING.interval_s))
    use = booked_use(store, range(MONDAY, end, PERIOD_S), end, room)[room]
    own = {start: window for (name, start), window in released.items() if name == room}
    return RoomOutcome(use, no_shows, own)
