"""hushcount doctor"""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import SystemRandom

from edge_daemon.claims import is_claimed
from edge_daemon.cli.terminal import printable, silence_c_libraries
from edge_daemon.clock import Clock
from edge_daemon.config.room import Config, load_config
from edge_daemon.ear.counter import Counter
from edge_daemon.ear.devices import Device
from edge_daemon.ear.hardening import harden, refuse_if_swappable, swap_is_on
from edge_daemon.ear.listener import Listener
from edge_daemon.ear.memory import Vault
from edge_daemon.ear.microphone import Microphone
from edge_daemon.ear.source import Deaf, Overflow
from edge_daemon.errors import HushcountError
from edge_daemon.messages.topics import identifier, room_at_broker
from edge_daemon.monitor.power import MeterUnavailable, find_meter
from edge_daemon.mqtt.broker import Broker
from edge_daemon.mqtt.probe import live_sensor_reason
from edge_daemon.outputs.output import LISTENING, QUIET_HOURS
from edge_daemon.sensor.loop import WINDOW_GRACE_S

_LEVEL_MARGIN_DB = 6
_TYPICAL_LOCKED_BYTES = 3 * 2**20
_SOUND_SERVERS = ("pulse", "pipewire", "default")


class Advice(Exception):
    """Worth knowing, but the daemon would work."""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, required=True, metavar="FILE")
    parser.add_argument(
        "--config-only", action="store_true", help="check the file alone: no device, no network"
    )


def main(arguments: Namespace) -> int:
    config = load_config(arguments.config)
    _say("ok", "config", f"site {config.site!r}, room {config.room!r}")
    if arguments.config_only:
        return 0
    silence_c_libraries()
    doctor = _Doctor(config)
    checks = (doctor.hardening, doctor.model, doctor.broker, doctor.microphone, doctor.power)
    passed = [_run(check) for check in checks]
    # Skip PortAudio's exit handler, which may never return.
    sys.stdout.flush()
    os._exit(0 if all(passed) else 1)


def _run(check: Callable[[], str]) -> bool:
    try:
        _say("ok", check.__name__, check())
    except Advice as advice:
        _say("note", check.__name__, advice)
    except (HushcountError, Deaf) as failure:
        _say("FAIL", check.__name__, failure)
        return False
    return True


def _say(verdict: str, part: str, finding: object) -> None:
    print(f"{verdict:<5} {part:<11} {printable(finding)}", flush=True)


class _Doctor:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._counter: Counter | None = None
        self._live_reason: str | None = None

    def hardening(self) -> str:
        harden()
        vault = Vault()
        vault.floats(_TYPICAL_LOCKED_BYTES // 4)
        refuse_if_swappable(vault)
        if not vault.locked:
            raise Advice("Memory can't be locked, so swap must stay off. Fix: ulimit -l 8192")
        return f"no core dumps, buffers can be locked, swap is {'on' if swap_is_on() else 'off'}"

    def model(self) -> str:
        self._counter = Counter(self._config.model)
        return f"{self._counter.name}, {self._counter.size_kb} kB"

    def broker(self) -> str:
        mqtt = self._config.mqtt
        broker = Broker(mqtt)
        self._live_reason = live_sensor_reason(broker, self._config)
        live = f"; a live sensor holds this room ({self._live_reason})" if self._live_reason else ""
        tls = "with TLS" if mqtt.uses_tls else "without TLS"
        return f"logged in to {broker} {tls}; client id {identifier(self._config)}{live}"

    def microphone(self) -> str:
        if is_claimed("room", room_at_broker(self._config)):
            if self._live_reason not in (None, LISTENING, QUIET_HOURS):
                raise HushcountError(
                    f"The running sensor reports {self._live_reason}. Its log has the cause and "
                    "the fix: journalctl -u 'hushcount@*'"
                )
            raise Advice("Left to the running sensor. Stop it to see the input level.")
        clock = Clock()
        if self._config.quiet_hours and self._config.quiet_hours.cover(clock.wall()):
            raise Advice("Not opened: these are quiet hours.")
        window_s = self._config.sampling.window_s
        microphone = Microphone(self._config.microphone, clock, before_first_use=_leave_if_claimed)
        listener = Listener(self._counter or Counter(), must_lock=True)
        hearing = ThreadPoolExecutor().submit(listener.count, microphone, window_s, SystemRandom())
        try:
            count = hearing.result(window_s + WINDOW_GRACE_S)
        except TimeoutError:
            raise HushcountError("The sound system does not answer. Restart it.") from None
        except Overflow:
            raise HushcountError("The input overflowed. Lighten this machine's load.") from None
        assert microphone.device is not None
        return _describe(microphone.device, count.talkers, count.level_db)

    def power(self) -> str:
        try:
            meter = find_meter()
        except MeterUnavailable as error:
            raise Advice(f"Energy will be null: {error}.") from None
        return f"{meter.name}, {meter.covers}"


def _leave_if_claimed(device: Device) -> None:
    if is_claimed("microphone", device.name):
        raise Advice(f"{device} is left to the running sensor that uses it.")


def _describe(device: Device, talkers: int, level_db: float) -> str:
    finding = (
        f"{device}, {device.format.rate} Hz, {device.format.channels} channels: "
        f"input level {level_db:.0f} dBFS, {talkers} talking. "
    )
    if talkers:
        suggested, condition = level_db - _LEVEL_MARGIN_DB, "If that came from the farthest seat"
    else:
        suggested, condition = level_db + _LEVEL_MARGIN_DB, "To ignore talk near this background"
    finding += f"{condition}, try occupancy.min_level_db: {min(max(suggested, -120), 0):.0f}."
    if device.name in _SOUND_SERVERS:
        finding += (
            " This name may lead to a login's sound server, which a system service can't reach: "
            "under systemd, name the card itself (hushcount init lists them)."
        )
    return finding
