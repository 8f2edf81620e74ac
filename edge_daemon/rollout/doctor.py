"""Checks of everything that a room's daemon needs. None disturbs a sensor that is running."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.config.room import Config
from edge_daemon.ear.hardening import harden, refuse_if_swappable, swap_is_on
from edge_daemon.ear.memory import Vault
from edge_daemon.ear.seal import Needs, Seal
from edge_daemon.errors import HushcountError
from edge_daemon.host.clock import Clock
from edge_daemon.messages.faults import advice
from edge_daemon.messages.status import NO_MICROPHONE, NO_SIGNAL
from edge_daemon.monitor.power import MeterUnavailable, find_meter
from edge_daemon.mqtt.broker import Broker
from edge_daemon.occupancy.checkup import ARRAY_FAULTS
from edge_daemon.occupancy.inputs import Inputs
from edge_daemon.outputs.check import check_broker
from edge_daemon.protocol.count import Count
from edge_daemon.protocol.failures import NoSignal, Unsealed
from edge_daemon.protocol.pipe import Greeting
from edge_daemon.rollout.findings import FAIL, NOTE, OK, RoomFinding
from edge_daemon.rollout.listening import MicrophoneOffLimits, temporary_ear, windows
from edge_daemon.sensor.fork_server import ForkServer

_TYPICAL_LOCKED_FLOATS = 3 * 2**18  # 3 MB
_WINDOWS_TO_HEAR_A_SOUND = 2


class Advice(Exception):
    """Worth knowing, but the daemon would work."""


class Doctor:
    """Each check returns what it found, or raises Advice or HushcountError."""

    def __init__(
        self, config: Config, fork_server: ForkServer, prompt: Callable[[str], None]
    ) -> None:
        self._config, self._fork_server, self._prompt = config, fork_server, prompt
        self._live_reason: str | None = None
        self._live_faults: tuple[str, ...] = ()
        self._model_works = False

    def examine(self, config_only: bool) -> Iterator[RoomFinding]:
        checks = [self.hardening, self.model, self.broker, self.microphone, self.power]
        for check in [self.model, self.secrets] if config_only else checks:
            try:
                yield RoomFinding(OK, check.__name__, check())
            except Advice as note:
                yield RoomFinding(NOTE, check.__name__, str(note))
            except HushcountError as failure:
                yield RoomFinding(FAIL, check.__name__, str(failure))
        yield from self.faults()

    def faults(self) -> Iterator[RoomFinding]:
        """Those of a running sensor that `broker` found."""
        for code in self._live_faults:
            yield RoomFinding(NOTE, "fault", f"The running sensor reports {code}. {advice(code)}")

    def hardening(self) -> str:
        harden()
        vault = Vault()
        vault.floats(_TYPICAL_LOCKED_FLOATS)
        refuse_if_swappable(vault)
        if not _can_seal():
            raise Unsealed
        if not vault.locked:
            raise Advice("Memory can't be locked, so swap must stay off. Fix: ulimit -l unlimited")
        swap = "on" if swap_is_on() else "off"
        return f"the ear can be sealed, no core dumps, buffers can be locked, swap is {swap}"

    def model(self) -> str:
        model = self._fork_server.model(self._config.model)
        self._model_works = True
        return f"{model.name}, {model.size_kb} kB"

    def secrets(self) -> str:
        Broker(self._config.mqtt)
        return "any password and certificates that it names can be read"

    def broker(self) -> str:
        config = self._config
        inputs = Inputs(config.inputs, Clock(), logging.getLogger(__name__))
        found = check_broker(
            config.topics,
            config.mqtt,
            config.outputs,
            config.sampling.interval_s,
            config.name,
            inputs,
        )
        self._live_reason, self._live_faults = found.live_reason, found.faults
        return found.text

    def microphone(self) -> str:
        config = self._config if self._model_works else replace(self._config, model=None)
        try:
            with temporary_ear(config, self._fork_server) as ear:
                for attempt, count in enumerate(windows(ear, _WINDOWS_TO_HEAR_A_SOUND)):
                    if count and not count.background.bare_hiss:
                        return _describe(ear.greeting, count) + _array(config.microphone, count)
                    if not attempt:
                        self._prompt("No sound so far. Talk or clap near the microphone now.")
        except MicrophoneOffLimits as held:
            if self._live_reason in (NO_MICROPHONE, NO_SIGNAL):
                raise HushcountError(
                    f"The running sensor reports {self._live_reason}. Its log has the cause and "
                    "the fix: journalctl -u 'hushcount*'"
                ) from None
            raise Advice(held) from None
        if not count:
            raise HushcountError(NoSignal())
        raise HushcountError(
            f"'{ear.greeting.device}' gave only hiss, as a dead or muted microphone does. Run "
            "this again while someone talks; if it still fails, check the cable and the mute."
        )

    def power(self) -> str:
        try:
            meter = find_meter()
        except MeterUnavailable as error:
            raise Advice(f"Energy will be null: {error}.") from None
        return f"{meter.name}, {meter.covers}"


def _can_seal() -> bool:
    if not (child := os.fork()):
        with suppress(Unsealed):
            Seal(Needs()).close()
            os._exit(0)
        os._exit(1)
    return not os.waitpid(child, 0)[1]


def _describe(ear: Greeting, count: Count) -> str:
    counted = ", ".join(map(str, count.channels))
    finding = (
        f"'{ear.device}', {ear.rate} Hz, {ear.channels} channels (counting {counted}): "
        f"input level {count.level_db:.0f} dBFS, {count.talkers} talking."
    )
    if ear.sound_server:
        finding += (
            " It comes through a login's sound server, which weakens the seal and which a system "
            "service can't reach: name the card itself (hushcount init lists them)."
        )
    return finding


def _array(settings: MicrophoneSettings, count: Count) -> str:
    if not settings.geometry_mm:
        return ""
    if count.array_fault:
        fix = advice(ARRAY_FAULTS[count.array_fault])
        raise HushcountError(f"{fix} Until then, participants is one microphone's estimate.")
    if not (count.talkers and count.directions):
        return " To test the array's geometry, talk during this check."
    return f" Talk came from {count.directions[0].azimuth_deg:.0f} degrees."
