"""The hub on a simulated building: an invented Thursday afternoon, with weeks behind it."""

import random
import tempfile
import threading
import time
import webbrowser
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from edge_daemon import __version__
from edge_daemon.config.hub import (
    BookingSettings,
    HistorySettings,
    HubConfig,
    NoticeSettings,
    WebSettings,
)
from edge_daemon.config.spreadsheet import ListedRoom
from edge_daemon.host.clock import Clock
from edge_daemon.hub.calendars.booking import Calendar
from edge_daemon.hub.demo_calendars import InventedCalendar, UnreadableCalendar
from edge_daemon.hub.history import headcounts
from edge_daemon.hub.history.headcounts import Check, Headcount
from edge_daemon.hub.history.stored_room import StoredRoom
from edge_daemon.hub.service import Feed, Hub
from edge_daemon.limits import MAX_TALKERS
from edge_daemon.messages.diagnostics import Diagnostics
from edge_daemon.messages.privacy import ClosedTimes, PrivacySettings
from edge_daemon.messages.state import Basis, Occupancy, State
from edge_daemon.messages.status import (
    LISTENING,
    MOTION_ONLY,
    NO_SIGNAL,
    Availability,
    Heartbeat,
    Status,
)
from edge_daemon.messages.summary import PERIOD_S
from edge_daemon.messages.topics import Payload, Topics

_ZONE = ZoneInfo("UTC")
_SITE = "Simulated building"
_DAYS_BEHIND = 63
# Earlier days have only their working hours, so that the demo starts sooner.
_WHOLE_DAYS_BEHIND = 30
_WORKING_HOURS = range(8, 18)
_INTERVAL_S = 5
_HOLD_S = 900
_HOUR_S = 3600
_DAY_S = 24 * _HOUR_S
_TICK_S = 0.5
_THURSDAY = 3  # also the weekday of Unix time's day 0
_SLOT_S = 1800
_PEAK_HOURS = (10, 11, 14, 15)
_OFF_PEAK_DEMAND = 0.35
_DEMAND_BY_WEEKDAY = (0.8, 1, 1.1, 1, 0.5, 0, 0)
# 18:00 on the day before, in seconds from midnight.
_LAST_EVENING_S = -6 * _HOUR_S
# Somebody has walked the building at 10:40 and 14:40 on each of the last two weeks' working days.
_WALKS_S = (38_400, 52_800)
_DAYS_WALKED = 14


class _InventedRoom(NamedTuple):
    name: str
    floor: str
    capacity: int
    popularity: float
    largest_group: int
    basis: Basis = Basis.SEATS


_ROOMS = {
    script.name.lower(): script
    for script in (
        _InventedRoom("Alder", "Ground", 12, 0.6, 8),
        _InventedRoom("Aspen", "Ground", 6, 0.7, 5, Basis.PRESENCE),
        _InventedRoom("Beech", "Ground", 4, 0.8, 3),
        _InventedRoom("Birch", "Ground", 8, 0.5, 6),
        _InventedRoom("Cedar", "Ground", 20, 0.35, 5),
        _InventedRoom("Chestnut", "Ground", 2, 0.75, 2),
        _InventedRoom("Elm", "1", 8, 0.65, 4, Basis.VOICES),
        _InventedRoom("Hawthorn", "1", 4, 0.55, 4),
        _InventedRoom("Hazel", "1", 6, 0.04, 3),
        _InventedRoom("Holly", "1", 14, 0.45, 3),
        _InventedRoom("Juniper", "1", 10, 0.6, 7),
        _InventedRoom("Larch", "1", 4, 0.7, 3),
        _InventedRoom("Maple", "2", 16, 0.5, 10),
        _InventedRoom("Oak", "2", 6, 0.8, 5),
        _InventedRoom("Pine", "2", 4, 0.04, 2),
        _InventedRoom("Rowan", "2", 8, 0.55, 6),
        _InventedRoom("Willow", "2", 6, 0.5, 4, Basis.VOICES),
        _InventedRoom("Yew", "2", 10, 0.4, 6),
    )
}
# How many more people are in a meeting than its sensor finds.
_UNCOUNTED = {
    Basis.SEATS: (-1, 0, 0, 0, 0, 0, 1),
    Basis.VOICES: (1, 2, 2, 3),
    Basis.PRESENCE: (-1,),
}
_STILL_READERS = 0.04  # the chance of one, whom no sensor hears, between meetings
_DEAF, _SILENT, _NEVER_SEEN = "birch", "larch", "yew"
_DOWN_FOR_S = {_DEAF: 3 * _HOUR_S, _SILENT: 27 * _HOUR_S}
# By agreement, this room's microphone is closed on Thursdays, and its motion sensor stands in.
_MOTION_ONLY = "pine"
_NOTICE = NoticeSettings(
    purpose="We use it to adjust the ventilation and to plan rooms.",
    contact="Write to facilities@example.org.",
)
_HEARING = sorted(_ROOMS.keys() - {_NEVER_SEEN, *_DOWN_FOR_S})
_NO_CALENDAR, _BROKEN_CALENDAR = "chestnut", "rowan"
_WITH_MOTION = {"holly", "maple", "oak", _MOTION_ONLY}
# Both are booked from 14:00, and nobody comes. The second has a motion sensor, so it is released.
_FORGOTTEN = "hazel", "holly"
# The hub lives through 13:44 to 14:24 at once. So it has heard all that releasing needs by 14:16,
# and Use has some freed time to show.
_RELEASES_AFTER_S, _LEAD_IN_S = 32 * 60, 40 * 60


class _ThursdayClock(Clock):
    """Whenever the demo is run, the building is busy."""

    def __init__(self) -> None:
        super().__init__()
        today = datetime.now(_ZONE).replace(hour=13, minute=44, second=0)
        thursday = today - timedelta(days=(today.weekday() - _THURSDAY) % 7)
        self._offset = thursday.timestamp() - time.time()
        self._skipped_s = 0.0

    def wall(self) -> float:
        return time.time() + self._offset + self._skipped_s

    def monotonic(self) -> float:
        return super().monotonic() + self._skipped_s

    def skip_to(self, wall: float) -> None:
        self._skipped_s += wall - self.wall()


def run_demo(port: int = 0, open_browser: bool = True) -> None:
    def announce(address: str) -> None:
        print(f"A simulated building is at {address} (Ctrl-C stops it).", flush=True)
        if open_browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    with tempfile.TemporaryDirectory(prefix="hushcount-demo-") as folder:
        history, web = HistorySettings(f"{folder}/history.sqlite"), WebSettings(port=port)
        config = HubConfig(
            _SITE,
            state_folder=Path(folder),
            time_zone=_ZONE,
            history=history,
            web=web,
            notice=_NOTICE,
            bookings=BookingSettings(release=True),
        )
        listed = [ListedRoom(room, *script[:3]) for room, script in _ROOMS.items()]
        clock = _ThursdayClock()
        began = int(clock.wall())
        hub = Hub(config, listed, clock, simulated=True, calendars=_calendars(began))
        hub.stop_on_signals()
        _invent_the_past(hub, began)
        headcounts.add(hub.history, _invent_headcounts(int(clock.wall())))
        _lead_in(hub, clock, began)
        hub.run(_live(hub, clock, began + _LEAD_IN_S), announce)


def _calendars(now: int) -> dict[str, Calendar]:
    today, next_hour = now // _DAY_S, now + -now % _HOUR_S
    calendars: dict[str, Calendar] = {_BROKEN_CALENDAR: UnreadableCalendar()}
    for room in _ROOMS.keys() - {_NO_CALENDAR, _BROKEN_CALENDAR}:
        forgotten = next_hour if room in _FORGOTTEN else None
        calendars[room] = InventedCalendar(room, partial(_meetings, room), today, forgotten)
    return calendars


def _invent_the_past(hub: Hub, now: int) -> None:
    for room in _ROOMS.keys() - {_NEVER_SEEN}:
        until = now - _DOWN_FOR_S.get(room, 0)
        hub.site.restore([StoredRoom(room, last_heard=until)])
        for begin in range((now // _DAY_S - _DAYS_BEHIND) * _DAY_S, until, PERIOD_S):
            is_recent = now - begin < _WHOLE_DAYS_BEHIND * _DAY_S
            if is_recent or begin % _DAY_S // _HOUR_S in _WORKING_HOURS:
                end = min(begin + PERIOD_S, until)
                hub.buffer.add_state(room, _state(room, begin), begin, end)
    hub.recorder.write()


def _invent_headcounts(now: int) -> Iterator[Headcount]:
    chance, today = random.Random(0), now // _DAY_S
    days = range(today - _DAYS_WALKED, today)
    for day, second, room in product(days, _WALKS_S, _ROOMS):
        if _DEMAND_BY_WEEKDAY[(day + _THURSDAY) % 7]:
            people = sum(size for begin, end, size in _meetings(room, day) if begin <= second < end)
            if people:
                people += chance.choice(_UNCOUNTED[_ROOMS[room].basis])
            elif chance.random() < _STILL_READERS:
                people = 1
            at = day * _DAY_S + second
            check = Check.of(people, None if room == _NEVER_SEEN else _state(room, at))
            yield Headcount(f"{room} {at}", room, at, check)


def _send(hub: Hub, room: str, message: Payload) -> None:
    if isinstance(message, State) and room in _WITH_MOTION:
        message = replace(message, motion=message.occupancy.in_use)
    hub.site.take(Topics("demo", _SITE, room).of(type(message)), message.encode())


def _lead_in(hub: Hub, clock: _ThursdayClock, began: int) -> None:
    hub.site.set_connection(True, "The rooms are simulated, with no broker.")
    for room in _ROOMS.keys() - {_NEVER_SEEN}:
        reason = {_DEAF: NO_SIGNAL, _MOTION_ONLY: MOTION_ONLY}.get(room, LISTENING)
        status = Status(reason, None, __version__, "simulated", _INTERVAL_S, privacy=_privacy(room))
        _send(hub, room, replace(status, motion_working=room in _WITH_MOTION or None))
        _send(hub, room, Availability(room not in _DOWN_FOR_S))
        costs = {"pss_mb": random.uniform(58, 66), "power_w": random.uniform(2.4, 3.1)}
        _send(hub, room, Diagnostics({"record": "resources", "time": "2027-01-01T00:00Z", **costs}))
    clock.skip_to(began)  # inventing the past took a while
    hub.bookings.catch_up()
    for now in range(began, began + _LEAD_IN_S):
        clock.skip_to(now)
        _send_states(hub, now)
        if now == began + _RELEASES_AFTER_S:
            hub.bookings.catch_up()


def _send_states(hub: Hub, second: int) -> None:
    """The rooms take turns, so that each sends once an interval."""
    for room in _HEARING[second % _INTERVAL_S :: _INTERVAL_S]:
        _send(hub, room, _state(room, second))


def _live(hub: Hub, clock: Clock, second: int) -> Feed:
    while True:
        while second <= clock.wall():  # none is skipped, since a gap is unknown time
            _send_states(hub, second)
            second += 1
        _send(hub, _DEAF, Heartbeat(clock.wall()))
        yield
        time.sleep(_TICK_S)


def _privacy(room: str) -> PrivacySettings:
    motion_only = room == _MOTION_ONLY
    return PrivacySettings(
        window_s=2,
        interval_s=_INTERVAL_S,
        quiet_hours=ClosedTimes(None, None, (_THURSDAY + 1,), _ZONE.key) if motion_only else None,
        pause_minutes=60,
        array=_ROOMS[room].basis == Basis.SEATS,
        quiet_work=True,
        motion_sensor=room in _WITH_MOTION,
        motion_only=motion_only,
        live=True,
    )


def _state(room: str, now: int) -> State:
    state = _heard_state(room, now)
    if room != _MOTION_ONLY or now // _DAY_S % 7:  # Unix time's day 0 was a Thursday
        return state
    occupancy = state.occupancy
    if occupancy.occupied:
        occupancy = Occupancy(1, 1, None, True, 0, occupancy.in_use, Basis.PRESENCE)
    return State(now, None, occupancy, motion=occupancy.in_use)


def _heard_state(room: str, now: int) -> State:
    day, second = divmod(now, _DAY_S)
    for begin, end, size in reversed(_meetings(room, day)):
        if begin <= second < end + _HOLD_S:
            return _occupied(_ROOMS[room].basis, now, size, second - begin, second - end)
    ends = [end for _, end, _ in _meetings(room, day) if end <= second]
    silent_minutes = (second - max(ends, default=_LAST_EVENING_S)) // 60
    return State(now, 0, Occupancy(0, 0, 0, False, silent_minutes, False, None))


def _occupied(basis: Basis, now: int, size: int, since_begin_s: int, since_end_s: int) -> State:
    in_use = since_end_s < 0
    if basis == Basis.PRESENCE:  # quiet work
        return State(now, 0, Occupancy(1, 1, None, True, 1 + since_begin_s // 60, in_use, basis))
    # Now and then one person fewer, as a real count wavers.
    people = max(size - (hash((now // 20, size)) % 4 == 0), 1)
    high = people + 1 + people // 4 if basis == Basis.SEATS else people + 4
    occupancy = Occupancy(
        people,
        max(people - 1, 1),
        high if high < MAX_TALKERS else None,
        True,
        0 if in_use else 1 + since_end_s // 60,
        in_use,
        basis,
    )
    return State(now, min(people, 2) * in_use, occupancy)


@cache
def _meetings(room: str, day: int) -> list[tuple[int, int, int]]:
    """Each one's first and last second of the day, and its size."""
    script, weekday = _ROOMS[room], (day + _THURSDAY) % 7
    chance = random.Random(f"{room} {weekday} {(time.time() // _DAY_S - day) // 7}")
    meetings, begin = [], 8 * _HOUR_S
    while begin < 18 * _HOUR_S:
        peak_time = begin // _HOUR_S in _PEAK_HOURS
        demand = _DEMAND_BY_WEEKDAY[weekday] * (1 if peak_time else _OFF_PEAK_DEMAND)
        length = _SLOT_S
        if chance.random() < script.popularity * demand:
            length *= chance.choice((1, 2, 2, 3))
            size = chance.randint(min(2, script.largest_group), script.largest_group)
            meetings.append((begin, begin + length - chance.choice((0, 0, 900)), size))
        begin += length
    return meetings
