"""Listening to a room for a short while, as `doctor` and `commission` do."""

from collections.abc import Iterator
from contextlib import contextmanager

from edge_daemon.config.room import Config
from edge_daemon.errors import HushcountError
from edge_daemon.host.claims import is_claimed
from edge_daemon.host.clock import Clock
from edge_daemon.monitor.activity import Activity
from edge_daemon.mqtt.probe import room_at_broker
from edge_daemon.protocol.count import Count
from edge_daemon.protocol.failures import NoMicrophone, NoSignal, Overflow
from edge_daemon.sensor.fork_server import ForkServer
from edge_daemon.sensor.loop import OVERFLOWS_TO_GIVE_UP
from edge_daemon.sensor.supervision import SupervisedEar


class MicrophoneOffLimits(HushcountError):
    """The microphone must be left alone for now."""


@contextmanager
def temporary_ear(config: Config, fork_server: ForkServer) -> Iterator[SupervisedEar]:
    clock, hours = Clock(), config.quiet_hours
    if is_claimed("room", room_at_broker(config.mqtt, config.topics)):
        raise MicrophoneOffLimits("Left to the running sensor. Stop it to test the microphone.")
    if hours and hours.touch(clock.wall(), config.sampling.longest_open_s):
        raise MicrophoneOffLimits("Not opened: these are quiet hours.")
    ear = SupervisedEar(fork_server, config, Activity(), _leave_if_claimed)
    try:
        yield ear
    except NoMicrophone as error:
        raise HushcountError(error) from None
    finally:
        ear.release()


def windows(ear: SupervisedEar, how_many: int) -> Iterator[Count | None]:
    """None for a window without a signal. The microphone is closed after the last."""
    overflows = 0
    while how_many:
        try:
            yield ear.count()
        except NoSignal:
            yield None
        except Overflow:
            if (overflows := overflows + 1) == OVERFLOWS_TO_GIVE_UP:
                raise HushcountError("The input overflows. Lighten this machine's load.") from None
            continue
        how_many -= 1
    ear.release()


def _leave_if_claimed(device: str) -> None:
    if is_claimed("microphone", device):
        raise MicrophoneOffLimits(f"'{device}' is left to the running sensor that uses it.")
