"""What is known of one room now, and how far it can be believed."""

from dataclasses import asdict, dataclass, field
from enum import StrEnum
from functools import lru_cache
from typing import Any

from edge_daemon.config.layout import CONFIG_DIR, config_file, instance_name
from edge_daemon.config.spreadsheet import ListedRoom
from edge_daemon.host.clock import iso_time
from edge_daemon.hub.bookings.live import (
    BookedNow,
    NoSignStretch,
    RoomCalendar,
    describe_booking,
    follows,
)
from edge_daemon.hub.bookings.rule import nobody_came_early
from edge_daemon.hub.calendars.booking import Booking
from edge_daemon.messages import status as reasons
from edge_daemon.messages.diagnostics import Diagnostics
from edge_daemon.messages.faults import advice
from edge_daemon.messages.freshness import DEFAULT_INTERVAL_S, Freshness, lifetime_s
from edge_daemon.messages.state import FIELDS, Basis, State, ventilate_for
from edge_daemon.messages.status import Heartbeat, Status
from edge_daemon.messages.summary import Summary

_NO_STATE = dict.fromkeys(("time", *FIELDS, "motion"))
# `asdict` is slow, and most of a site's rooms have the same settings.
_privacy_fields = lru_cache(maxsize=256)(asdict)


class RoomHealth(StrEnum):
    OK = "ok"
    WAITING = "waiting"
    RESTING = "resting"
    DEAF = "deaf"
    SILENT = "silent"
    NEVER_SEEN = "never_seen"


# What stands between backticks can be pasted into a shell.
_FIXES = {
    RoomHealth.NEVER_SEEN: "Check that the room's sensor is installed, with this site and room id. "
    "Then run this on its machine: `sudo hushcount doctor --config {config}`",
    RoomHealth.SILENT: "Check its power and network. "
    "Then run this on its machine: `sudo hushcount doctor --config {config}`",
    RoomHealth.DEAF: "Run this on its machine: `sudo hushcount doctor --config {config}`",
    reasons.NO_MICROPHONE: "Check the microphone's cable, and that no other program holds it.",
    reasons.NO_SIGNAL: "Unmute the microphone, and talk in the room. If that fails, replace it.",
    reasons.STOPPED: "Its service was stopped. On its machine, run `sudo systemctl start "
    "hushcount` if it was provisioned or shares the machine, and otherwise "
    "`sudo systemctl start hushcount@{instance}`",
}
_CLOCK_FIX = (
    "Its clock and the hub's disagree. Run this on the machine that has the wrong time, and let "
    "it reach a time server: `sudo timedatectl set-ntp true`"
)


@dataclass(slots=True)
class WatchedRoom:
    listing: ListedRoom
    listed: bool = False
    number: int | None = None  # of its BACnet objects
    stored_name: str | None = None  # stands in until its status comes
    # When it was last known to hear; until then, when it was first seen.
    last_heard: float | None = None
    health: RoomHealth = RoomHealth.NEVER_SEEN
    revision: int = 0
    status: Status | None = None
    online: bool | None = None
    state: State | None = None  # None unless current
    states: Freshness = field(default_factory=Freshness)
    heartbeats: Freshness = field(default_factory=Freshness)
    memory_mb: float | None = None
    power_w: float | None = None
    calendar: RoomCalendar | None = None
    booked: BookedNow | None = None
    no_sign: NoSignStretch = field(default_factory=NoSignStretch)
    # When it was last in use with `basis: presence`, or may have been while nothing was heard.
    last_presence: float = 0

    @property
    def name(self) -> str | None:
        return self.listing.name or (self.status.name if self.status else self.stored_name)

    @property
    def interval_s(self) -> float:
        return (self.status and self.status.interval_s) or DEFAULT_INTERVAL_S

    @property
    def capacity(self) -> int | None:
        return self.listing.capacity or (self.status.capacity if self.status else None)

    @property
    def ventilate_for(self) -> int:
        """Worked out again if the list gives a capacity, which the sensor may lack."""
        state = self.state
        if state and state.ventilate_for is not None and not self.listing.capacity:
            return state.ventilate_for
        return ventilate_for(state.occupancy if state else None, self.capacity)

    @property
    def clock_error_s(self) -> float:
        return (self.states if self.state else self.heartbeats).clock_error_s

    @property
    def reason(self) -> str | None:
        """Why it isn't counting, if it said so. A crash leaves an old status behind."""
        said = self.status.reason if self.status else None
        if self.health == RoomHealth.OK:
            return said if said == reasons.MOTION_ONLY else None
        current = self.health in (RoomHealth.DEAF, RoomHealth.RESTING) or said == reasons.STOPPED
        return said if current else None

    @property
    def running(self) -> bool:
        return self.health in (RoomHealth.OK, RoomHealth.DEAF, RoomHealth.RESTING)

    @property
    def faults(self) -> tuple[str, ...]:
        """Only while its sensor runs, since a retained status outlasts it."""
        return self.status.faults if self.status and self.running else ()

    @property
    def calendar_faults(self) -> dict[str, str]:
        return self.calendar.faults() if self.calendar else {}

    def no_shows(self) -> list[Booking]:
        return self.calendar.no_shows(self.no_sign) if self.calendar else []

    def may_release(self, start: int) -> bool:
        """Whether the room is surely empty, given a no-show that began at `start`.

        A microphone can miss somebody who keeps still, so a motion sensor must agree.
        """
        has_motion_sensor = self.status and self.status.motion_working
        saw_nobody = has_motion_sensor and self.state and self.state.motion is False
        return bool(saw_nobody and nobody_came_early(start, self.last_presence))

    def take_state(self, state: State, now: float, retained: bool) -> bool:
        """False if it is stale or a repeat."""
        fresh = self.states.take(state.time, now, retained)
        if fresh:
            self.no_sign = self.no_sign.followed_by(state, self.state, self.interval_s)
            is_presence = state.occupancy.in_use and state.occupancy.basis == Basis.PRESENCE
            # Had anybody come while states were missed, the sensor would still hold the room.
            missed = not follows(state, self.state, self.interval_s)
            if is_presence or (missed and state.occupancy.occupied is not False):
                self.last_presence = state.time
            self.state, self.last_heard = state, now
        return fresh

    def take_heartbeat(self, heartbeat: Heartbeat, now: float, retained: bool) -> bool:
        fresh = self.heartbeats.take(heartbeat.time, now, retained)
        if fresh and self.online:
            self.last_heard = now
        return fresh

    def take_summary(self, summary: Summary, now: float, retained: bool) -> bool:
        """False if it ends in the future."""
        age_s = now - summary.end + self.clock_error_s
        if self.online and not retained and abs(age_s) <= lifetime_s(self.interval_s):
            self.last_heard = now
        return age_s > -lifetime_s(self.interval_s)

    def take_status(self, status: Status) -> None:
        self.status = status
        if status.reason not in reasons.ONLINE_REASONS:
            self.state = None

    def take_availability(self, online: bool) -> None:
        self.online = online
        if not online:
            self.state = None

    def take_diagnostics(self, record: Diagnostics) -> None:
        self.memory_mb = record.figure("pss_mb") or record.figure("rss_mb")
        self.power_w = record.figure("power_w")

    def lose_broker(self) -> None:
        self.state = self.online = None
        self.heartbeats = Freshness()

    def assess(self, now: float, hearing_since: float | None) -> bool:
        """Drops a stale state and updates the health and the booking. True if any changed.

        `hearing_since` is when the first message from any room came over this connection.
        """
        lapsed = self.state is not None and not self.states.current(now, self.interval_s)
        if lapsed:
            self.state = None
        # If the clocks disagree, the wrong one may be the hub's, which picks the booking.
        if self.state is None or self.clock_error_s:
            self.no_sign = NoSignStretch()
        before = self.health, self.booked
        self.health = self._health(now, hearing_since)
        self.booked = self.calendar.booked_at(now, self.no_sign) if self.calendar else None
        return lapsed or (self.health, self.booked) != before

    def describe(self) -> dict[str, Any]:
        """As /api/rooms gives it."""
        state, status, is_ok = self.state, self.status, self.health == RoomHealth.OK
        running, booked = self.running, self.booked
        reading = _NO_STATE
        if state:
            reading = {"time": iso_time(state.time), **state.values(), "motion": state.motion}
        return {
            "room": self.listing.room,
            "name": self.name,
            "floor": self.listing.floor,
            "capacity": self.capacity,
            "listed": self.listed,
            **reading,
            "ventilate_for": self.ventilate_for,
            **describe_booking(self.calendar, booked),
            "may_release": bool(booked and booked.no_show and self.may_release(booked.start)),
            "health": self.health,
            "reason": self.reason,
            "since": None if is_ok or self.last_heard is None else iso_time(self.last_heard),
            "fix": self._fix(),
            "faults": [{"code": code, "advice": advice(code)} for code in self.faults]
            + [{"code": code, "advice": text} for code, text in self.calendar_faults.items()],
            "motion_working": status.motion_working if status and running else None,
            "clock_error_s": round(self.clock_error_s) if running else 0,
            "summaries_only": is_ok and state is None,
            "version": status and status.version,
            "model": status and status.model,
            "privacy": _privacy_fields(status.privacy) if status and status.privacy else None,
            "memory_mb": self.memory_mb if running else None,
            "power_w": self.power_w if running else None,
        }

    def _health(self, now: float, hearing_since: float | None) -> RoomHealth:
        if self.state:
            return RoomHealth.OK
        if hearing_since is None:  # the fault may be the hub's, so no sensor is blamed
            return RoomHealth.WAITING
        if self.last_heard is None:
            return RoomHealth.NEVER_SEEN
        said = self.status.reason if self.status else reasons.LISTENING
        if said == reasons.STOPPED or (said in reasons.ONLINE_REASONS and self.online is False):
            return RoomHealth.SILENT
        beating = self.heartbeats.current(now, self.interval_s)
        if said in reasons.ONLINE_REASONS:
            if beating:  # a busy broker may have dropped either of its retained messages
                return RoomHealth.OK if self.online or self.status else RoomHealth.WAITING
        # A retained status outlasts its sensor, so it needs a sign of life too.
        elif beating or self.states.current(now, self.interval_s):
            resting = said in (reasons.QUIET_HOURS, reasons.PAUSED)
            return RoomHealth.RESTING if resting else RoomHealth.DEAF
        just_connected = now - hearing_since < lifetime_s(self.interval_s)
        return RoomHealth.WAITING if just_connected else RoomHealth.SILENT

    def _fix(self) -> str | None:
        problems = self.problems
        if self.health in problems:  # the sensor's other problems can wait
            return " ".join([*self.calendar_faults.values(), problems[self.health]])
        return " ".join(dict.fromkeys(problems.values())) or None

    @property
    def problems(self) -> dict[str, str]:
        """The fix for all that is wrong, by code. It feeds Health, the alerts and /metrics."""
        problems: dict[str, str] = {}
        if self.health in _FIXES:
            room, fix = self.listing.room, _FIXES.get(self.reason or "", _FIXES[self.health])
            config = CONFIG_DIR / config_file(room)
            problems[self.health] = fix.format(config=config, instance=instance_name(room))
        problems |= {code: advice(code) for code in self.faults}
        if self.clock_error_s and self.running:
            problems["wrong_clock"] = _CLOCK_FIX
        return problems | self.calendar_faults
