"""What other devices say of the room. The broker's threads tell it, and the loop asks it."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from math import inf
from pathlib import Path

from edge_daemon.config.inputs import Input, InputSettings
from edge_daemon.host.clock import Clock
from edge_daemon.host.log import Log
from edge_daemon.host.state_file import StateFile
from edge_daemon.limits import MAX_INTERVAL_S
from edge_daemon.messages.faults import Fault
from edge_daemon.messages.inputs import BUTTON, LOUDSPEAKER, MOTION, Convention, read_signal
from edge_daemon.messages.payload import Unreadable, as_json, read_object
from edge_daemon.occupancy.motion import MotionSensor
from edge_daemon.occupancy.on_off import OnOffInput
from edge_daemon.occupancy.pause import Pause

_LOUDSPEAKER_MINUTES = 240
_MAX_SAVED_BYTES = 1_000_000


class Inputs:
    def __init__(
        self,
        settings: InputSettings,
        clock: Clock,
        log: Log,
        on_pause: Callable[[], None] = lambda: None,
        state: Path | None = None,
    ) -> None:
        """`on_pause` runs on the broker's thread, when a pause begins or is ended early.

        What outlasts a restart is kept in files whose paths start with `state`.
        """
        self.settings = settings
        self._clock = clock
        self._log = log
        self._on_pause = on_pause
        self._lock = threading.Lock()
        # A slow disk must not hold up those who only ask.
        self._saving = threading.Lock()
        self._asked_at: dict[Convention, float] = {}
        self._connected_at = inf
        self._spoken: set[Input] = set()
        self._devices: list[tuple[Input, Convention, OnOffInput | Pause]] = []

        self._motion = [MotionSensor(each, clock) for each in settings.motion]
        self._devices += [(sensor.settings, MOTION, sensor) for sensor in self._motion]
        self._motion_file = StateFile(state and state.with_suffix(".motion.json"))
        self._restore_motion()

        self._loudspeakers: list[OnOffInput] = []
        if settings.loudspeaker:
            lasts_s = 60 * (settings.loudspeaker.lasts_minutes or _LOUDSPEAKER_MINUTES)
            self._loudspeakers.append(OnOffInput(clock, lasts_s, repeats_renew=True))
            self._devices.append((settings.loudspeaker, LOUDSPEAKER, self._loudspeakers[0]))

        self._pause: Pause | None = None
        self._pause_file = StateFile(state and state.with_suffix(".pause.json"))
        if settings.pause:
            self._pause = Pause(settings.pause, clock)
            self._devices.append((settings.pause, BUTTON, self._pause))
            if (record := self._pause_file.load()) is not None:
                self._pause.restore(record)

    @property
    def paused(self) -> bool:
        with self._lock:
            return self._pause is not None and self._pause.active

    @property
    def connected_s(self) -> float:
        """For how long the devices' messages have been able to arrive, without a break."""
        return max(self._clock.monotonic() - self._connected_at, 0)

    def motion(self) -> bool:
        """Whether anybody moved since this was last asked."""
        return self._since_asked(MOTION, (sensor.active_until for sensor in self._motion))

    def loudspeaker(self) -> bool:
        """Whether it was in use since this was last asked.

        A retained "on" counts, since a call may have begun before this sensor connected.
        """
        return self._since_asked(LOUDSPEAKER, (each.on_until for each in self._loudspeakers))

    def motion_sensor_is_on(self) -> bool:
        """Whether one's last word is "on". Somebody may be there, even if that word is old."""
        return self._latest(sensor.on_until for sensor in self._motion) > self._clock.monotonic()

    def moved_within(self, seconds: float) -> bool | None:
        """None in a room without a motion sensor."""
        moved_until = self._latest(sensor.active_until for sensor in self._motion)
        return moved_until > self._clock.monotonic() - seconds if self._motion else None

    def motion_working(self) -> bool | None:
        """Whether any motion sensor can be relied on. None in a room without one."""
        with self._lock:
            return any(sensor.working for sensor in self._motion) if self._motion else None

    def faults(self) -> set[tuple[Fault, str]]:
        """Each with the topic or the folder that it is about."""
        with self._lock:
            found = {(f, each.settings.topic) for each in self._motion if (f := each.fault)}
        for file in (self._pause_file, self._motion_file):
            if file.path and file.failed:
                found.add((Fault.STATE_NOT_SAVED, str(file.path.parent)))
        return found

    def subscribed(self) -> None:
        self._connected_at = self._clock.monotonic()
        if self._pause:
            with self._lock:
                self._pause.subscribed()

    def disconnected(self) -> None:
        self._connected_at = inf

    def take(self, topic: str, payload: bytes, retained: bool) -> None:
        for settings, convention, device in self._devices:
            if settings.topic != topic:
                continue
            signal = read_signal(payload, settings.field, convention, settings.component)
            was_paused = self.paused
            with self._lock:
                device.take(signal, retained)
            if device is self._pause:
                if self.paused != was_paused:
                    self._on_pause()
                self.save_pause()
            if signal.on is None and settings not in self._spoken:
                self._log.warning(
                    "The first message on %s said neither on nor off. Unless it was about "
                    "something else, such as the battery, check this input's field.",
                    topic,
                )
            self._spoken.add(settings)

    def save_pause(self) -> None:
        """Call it every interval too, so that a reboot doesn't revive a pause that has run out."""
        if self._pause:
            with self._saving:
                with self._lock:
                    record = self._pause.record()
                self._pause_file.save(record)

    def save_motion(self) -> None:
        """Call it only on a schedule, or the file's date would show when somebody moved."""
        if self._motion:
            with self._lock:
                records = {sensor.settings.device: sensor.record() for sensor in self._motion}
            self._motion_file.save(as_json(records))

    def _restore_motion(self) -> None:
        with suppress(Unreadable):  # the sensors then start afresh
            records = read_object(self._motion_file.load() or b"", _MAX_SAVED_BYTES)
            for sensor in self._motion:
                if isinstance(record := records.get(sensor.settings.device), dict):
                    sensor.restore(record)

    def _since_asked(self, kind: Convention, untils: Iterable[float]) -> bool:
        now = self._clock.monotonic()
        asked_at, self._asked_at[kind] = self._asked_at.get(kind, -inf), now
        return self._latest(untils) >= max(asked_at, now - MAX_INTERVAL_S)

    def _latest(self, times: Iterable[float]) -> float:
        with self._lock:
            return max(times, default=-inf)
