"""The occupants' pause button or switch. When in doubt, it pauses."""

from math import ceil, inf

from edge_daemon.config.inputs import Input
from edge_daemon.host.clock import Clock
from edge_daemon.host.state_file import boot_id
from edge_daemon.messages.inputs import Signal
from edge_daemon.messages.payload import (
    Unreadable,
    as_json,
    read_flag,
    read_number,
    read_object,
)

_DEFAULT_MINUTES = 60
# An "off" this soon after the "on" is a button coming back up, not a switch being turned off.
_LONGEST_PRESS_S = 10
# Shelly's first generation repeats its last event every 30 s, if it is on mains power.
_SHORTEST_REPEAT_S, _LONGEST_REPEAT_S = 20, 35
_MAX_SAVED_BYTES = 65_536


def pause_minutes(settings: Input) -> float:
    return settings.lasts_minutes or _DEFAULT_MINUTES


class Pause:
    def __init__(self, settings: Input, clock: Clock) -> None:
        self._settings = settings
        self._clock = clock
        self._lasts_s = 60 * pause_minutes(settings)
        self._boot_id = boot_id()
        self._subscribed_at = clock.monotonic()
        self._pressed_at = self._until = -inf
        self._said_on = False
        # A device that never says "off" could not end a pause that it held.
        self._says_off = False
        self._switched_on = False
        self._event_number: int | None = None
        # When an event came that may be a press, or only the repeat of an old one.
        self._doubted_at: float | None = None

    @property
    def active(self) -> bool:
        if self._doubted_for_s() > _LONGEST_REPEAT_S:  # no repeat came, so it was a press
            self._press()
        return self._switched_on or self._clock.monotonic() < self._until

    def subscribed(self) -> None:
        self._subscribed_at = self._clock.monotonic()

    def take(self, signal: Signal, retained: bool) -> None:
        """A message's own time is not looked at, since a button's clock may be wrong."""
        if retained:
            self._take_retained(signal)
        elif signal.event_number is not None:
            self._take_numbered(signal)
        elif signal.on:
            self._press()
            self._switched_on |= self._says_off and not signal.is_event
        elif signal.on is False:
            self._turn_off(signal)

    def record(self) -> bytes:
        """What outlasts a restart."""
        running = self._clock.monotonic() < self._until
        return as_json(
            {
                "boot_id": self._boot_id if running else None,
                "until": ceil(self._until) if running else None,
                "device": self._settings.device,
                "said_on": self._said_on,
                "says_off": self._says_off,
                "switched_on": self._switched_on,
                "event_number": self._event_number if self._doubted_at is None else None,
            }
        )

    def restore(self, record: bytes) -> None:
        whole_pause = self._clock.monotonic() + self._lasts_s
        try:
            saved = read_object(record, _MAX_SAVED_BYTES)
            if (until := read_number(saved, "until", inf)) is not None:
                # After a reboot only the wall clock could tell what is left, and it may be wrong.
                same_boot = saved.get("boot_id") == self._boot_id
                self._until = min(until, whole_pause) if same_boot else whole_pause
            if saved.get("device") == self._settings.device:
                self._said_on = bool(read_flag(saved, "said_on"))
                self._says_off = bool(read_flag(saved, "says_off"))
                self._switched_on = bool(read_flag(saved, "switched_on"))
                self._event_number = saved.get("event_number")
            elif saved.get("switched_on"):  # by a switch that can no longer say "off"
                self._until = whole_pause
        except Unreadable:
            self._until = whole_pause

    def _take_retained(self, signal: Signal) -> None:
        """Each connection repeats it. It tells how a switch stands, but is no press."""
        if self._event_number is None:
            self._event_number = signal.event_number
        if signal.on is not None and not signal.is_event:
            self._switched_on = signal.on
            self._said_on |= signal.on
            self._says_off |= not signal.on

    def _take_numbered(self, signal: Signal) -> None:
        now = self._clock.monotonic()
        known, self._event_number = self._event_number, signal.event_number
        if signal.event_number == known:
            if self._doubted_for_s() > _SHORTEST_REPEAT_S:
                self._doubted_at = None
        elif signal.on and known is None and now < self._subscribed_at + _LONGEST_REPEAT_S:
            self._doubted_at = now
        elif signal.on:
            self._press()

    def _doubted_for_s(self) -> float:
        return 0 if self._doubted_at is None else self._clock.monotonic() - self._doubted_at

    def _press(self) -> None:
        self._said_on, self._doubted_at = True, None
        self._pressed_at = self._clock.monotonic()
        self._until = self._pressed_at + self._lasts_s

    def _turn_off(self, signal: Signal) -> None:
        was_on_for_s = self._clock.monotonic() - self._pressed_at if self._said_on else 0
        if signal.is_event or was_on_for_s > _LONGEST_PRESS_S:
            self._until = -inf
        self._said_on = self._switched_on = False
        self._says_off |= not signal.is_event
