"""What other sensors say of the room. The broker's thread tells it, and the loop asks it."""

import threading
from collections.abc import Callable
from math import inf

from edge_daemon.config.inputs import Input, InputSettings
from edge_daemon.host.clock import Clock
from edge_daemon.host.log import Log
from edge_daemon.limits import MAX_INTERVAL_S
from edge_daemon.messages.freshness import Freshness
from edge_daemon.messages.inputs import BUTTON, LOUDSPEAKER, MOTION, Convention, Signal, read_signal

# A message that says it was sent this long ago is old news, unless its clock is simply wrong.
_STALE_S = 60
# On for this long without a break, a sensor is stuck, however often it repeats itself.
_STUCK_S = 12 * 3600
# An "off" this soon after the "on" is a button coming back up, not a switch being turned off.
_LONGEST_PRESS_S = 10
# The same message again within this time is one message delivered twice.
_DUPLICATE_S = 0.5
# A sensor that only repeats "on" has stopped once it misses this many repeats.
_MISSED_REPEATS = 3


class _Device:
    """One device. It is on until `until`, by the monotonic clock."""

    convention: Convention
    default_minutes: float

    def __init__(self, settings: Input) -> None:
        self.settings = settings
        self.until = -inf
        self.has_spoken = False
        self._lasts_s = 60 * (settings.lasts_minutes or self.default_minutes)
        self._freshness = Freshness()
        self._said_on: bool | None = None
        self._event_number: int | None = None
        self._since = self._lapses = -inf

    def take(self, signal: Signal, payload: bytes, retained: bool, clock: Clock) -> None:
        repeated = signal.event_number is not None and signal.event_number == self._event_number
        self._event_number = signal.event_number
        stale = self._is_stale(signal, retained, clock.wall())
        if signal.on is False:
            self._turn_off(clock.monotonic())
        elif signal.on and not stale and not repeated:
            self._turn_on(clock.monotonic(), payload)
        else:
            return
        self._said_on = signal.on

    def _is_stale(self, signal: Signal, retained: bool, wall: float) -> bool:
        if retained or signal.time is None:
            return retained
        return not self._freshness.take(signal.time, wall) and wall - signal.time > _STALE_S

    def _turn_on(self, now: float, payload: bytes) -> None:
        if not self._said_on or now > self._lapses:
            self._since = now
        self._lapses = now + self._lasts_s
        if now < self._since + _STUCK_S:
            self.until = self._lapses

    def _turn_off(self, now: float) -> None:
        self.until = min(self.until, now)


class _Motion(_Device):
    """Most say "on" once and "off" later. A pulser never says "off", but repeats one message."""

    convention = MOTION
    default_minutes = 120

    def __init__(self, settings: Input) -> None:
        super().__init__(settings)
        self._set_to_last_s = self._lasts_s
        self._may_be_pulser = not settings.lasts_minutes
        self._last_payload, self._last_at = b"", -inf
        self._shortest_gaps_s: list[float] = []

    def _turn_on(self, now: float, payload: bytes) -> None:
        gap_s = now - self._last_at
        if self._may_be_pulser and payload == self._last_payload and gap_s >= _DUPLICATE_S:
            # The second shortest gap, since one may be chance.
            self._shortest_gaps_s = sorted([*self._shortest_gaps_s, gap_s])[:2]
            if len(self._shortest_gaps_s) == 2:
                self._lasts_s = min(self._set_to_last_s, _MISSED_REPEATS * self._shortest_gaps_s[1])
        self._last_payload, self._last_at = payload, now
        super()._turn_on(now, payload)

    def _turn_off(self, now: float) -> None:
        self._may_be_pulser, self._lasts_s = False, self._set_to_last_s
        super()._turn_off(now)


class _Loudspeaker(_Device):
    convention = LOUDSPEAKER
    default_minutes = 240

    def _is_stale(self, signal: Signal, retained: bool, wall: float) -> bool:
        # A call may have begun before this sensor connected. Each reconnection repeats it.
        if retained:
            return bool(self._said_on)
        return super()._is_stale(signal, retained, wall)


class _Pause(_Device):
    convention = BUTTON
    default_minutes = 60

    def take(self, signal: Signal, payload: bytes, retained: bool, clock: Clock) -> None:
        # Every reconnection repeats a retained message, and nobody has touched the button.
        if not retained:
            super().take(signal, payload, retained, clock)

    def _turn_on(self, now: float, payload: bytes) -> None:
        self._since, self.until = now, now + self._lasts_s

    def _turn_off(self, now: float) -> None:
        if self._said_on and now - self._since > _LONGEST_PRESS_S:
            super()._turn_off(now)


class Inputs:
    def __init__(
        self,
        settings: InputSettings,
        clock: Clock,
        log: Log,
        on_pause: Callable[[], None] = lambda: None,
    ) -> None:
        """`on_pause` runs on the broker's thread, when a pause begins or is ended early."""
        self.topics = settings.topics
        self._clock = clock
        self._log = log
        self._on_pause = on_pause
        self._lock = threading.Lock()
        self._devices: list[_Device] = [*map(_Motion, settings.motion)]
        self._devices += [_Loudspeaker(settings.loudspeaker)] if settings.loudspeaker else []
        self._devices += [_Pause(settings.pause)] if settings.pause else []
        self._asked: dict[type[_Device], float] = {}

    def motion(self) -> bool:
        """Whether anybody moved since this was last asked."""
        return self._on_since_asked(_Motion)

    def loudspeaker(self) -> bool:
        """Whether it was in use since this was last asked."""
        return self._on_since_asked(_Loudspeaker)

    @property
    def paused(self) -> bool:
        return self._until(_Pause) > self._clock.monotonic()

    def moved_within(self, seconds: float) -> bool | None:
        """None in a room without a motion sensor."""
        if not any(isinstance(device, _Motion) for device in self._devices):
            return None
        return self._until(_Motion) > self._clock.monotonic() - seconds

    def take(self, topic: str, payload: bytes, retained: bool) -> None:
        was_paused = self.paused
        for device in self._devices:
            if device.settings.topic == topic:
                signal = read_signal(payload, device.settings.field, device.convention)
                with self._lock:
                    device.take(signal, payload, retained, self._clock)
                if signal.on is None and not device.has_spoken:
                    self._log.warning(
                        "The first message on %s said neither on nor off. Unless it was about "
                        "something else, such as the battery, check this input's field.",
                        topic,
                    )
                device.has_spoken = True
        if self.paused != was_paused:
            self._on_pause()

    def _on_since_asked(self, kind: type[_Device]) -> bool:
        now = self._clock.monotonic()
        asked, self._asked[kind] = self._asked.get(kind, -inf), now
        return self._until(kind) >= max(asked, now - MAX_INTERVAL_S)

    def _until(self, kind: type[_Device]) -> float:
        with self._lock:
            return max((d.until for d in self._devices if isinstance(d, kind)), default=-inf)
