"""The microphone as a source: open only while a window is heard, and never waited on for long."""

from contextlib import closing, suppress

from edge_daemon.array_types import Floats
from edge_daemon.ear.devices import SoundDevice, usb_port_of
from edge_daemon.ear.portaudio import Stream, best_format, is_alsa
from edge_daemon.ear.seal import Needs, drop_sockets, present_needs
from edge_daemon.ear.source import AudioSource
from edge_daemon.errors import UsageError
from edge_daemon.host.clock import Clock
from edge_daemon.limits import MAX_SETTLE_S
from edge_daemon.protocol.failures import (
    STALL_S,
    MicrophoneFailed,
    MicrophoneStalled,
    NoMicrophone,
    Overflow,
)
from edge_daemon.protocol.pipe import PAUSE_S, Assignment

_BLOCK_S = 0.16
# How much clear audio the driver may hold. Less means more wake-ups and more overflows.
_BUFFER_S = 4 * _BLOCK_S
# Waking a little after the last samples are due saves waking twice.
_WAKE_LATE_S = 0.02
# A little over half, so that two sleeps are always enough for a buffer's worth.
_LONGEST_SLEEP_OF_BUFFER = 0.55


class Microphone(AudioSource):
    def __init__(self, device: SoundDevice, assignment: Assignment, clock: Clock) -> None:
        self.device, sampling = device, assignment.sampling
        if self.device.index is None:
            raise NoMicrophone(
                f"The microphone {self.device} is busy. Stop the program or the room that holds "
                "it, and check that this user is in the group `audio`."
            )
        self._channels_wanted = assignment.microphone.channels_to_open
        self.format = best_format(self.device, self._channels_wanted)
        try:
            assignment.microphone.candidates(self.format.channels)
        except UsageError as error:  # the right microphone may yet be plugged in
            raise NoMicrophone(str(error)) from None
        self._clock = clock
        self._keep_open = sampling.continuous
        self._spare_s = sampling.interval_s - sampling.window_s - 2 * _BLOCK_S
        self._settle_s = _BLOCK_S
        self._stream: Stream | None = None
        self._unfinished_read = False
        self._looked_at = 0.0

    def examine(self, own_socket: int) -> Needs:
        """Opens it to see what it uses, which settles its `format`. Hears nothing."""
        # The scan may have left a connection to some other server. ALSA makes its own each time.
        clear = drop_sockets if is_alsa(self.device) else lambda _: None
        clear(own_socket)
        try:
            with closing(self._open()):
                needs = present_needs(own_socket)
            if needs.server:
                self.format = best_format(self.device, self._channels_wanted, on_a_server=True)
            return needs
        finally:
            clear(own_socket)

    def read(self, into: Floats) -> int:
        self._unfinished_read = True
        if self._stream is None:
            self._start()
            self._settle(into[: round(_BLOCK_S * self.format.rate)])
        self._fill(into)
        self._unfinished_read = False
        return len(into)

    def end_window(self) -> None:
        if self._unfinished_read or not self._keep_open:
            self.release()

    def release(self) -> None:
        stream, self._stream, self._unfinished_read = self._stream, None, False
        if stream is not None:
            stream.close()

    def _start(self) -> None:
        # The number may now be another card's, if two microphones swapped places.
        if usb_port_of(self.device.name) != self.device.usb_port:
            raise MicrophoneFailed
        self._stream = self._open()
        self._stream.start()
        self._looked_at = self._clock.monotonic()

    def _open(self) -> Stream:
        with suppress(MicrophoneFailed):
            return Stream(self.device, self.format, _BLOCK_S, _BUFFER_S)
        # Another program's scan may have held it for a moment.
        self._clock.sleep(_BLOCK_S)
        return Stream(self.device, self.format, _BLOCK_S, _BUFFER_S)

    def _settle(self, scratch: Floats) -> None:
        """Throw away the first block, and go on until one has held a signal."""
        discarded_s = 0.0
        while discarded_s < MAX_SETTLE_S:
            self._fill(scratch)
            discarded_s += len(scratch) / self.format.rate
            if (scratch.max(axis=0) > scratch.min(axis=0)).any() and discarded_s >= self._settle_s:
                break
        # Later windows wait as long. Behind a noise gate, a shorter wait would show talk.
        self._settle_s = max(self._settle_s, min(discarded_s, self._spare_s))

    def _fill(self, into: Floats) -> None:
        assert self._stream is not None
        filled, last_arrival = 0, self._clock.monotonic()
        while True:
            before, self._looked_at = self._looked_at, self._clock.monotonic()
            if self._looked_at - before > PAUSE_S:
                raise Overflow
            if ready := self._stream.read_ready(into[filled:]):
                filled, last_arrival = filled + ready, self._looked_at
            elif self._looked_at - last_arrival > STALL_S:
                raise MicrophoneStalled
            if filled == len(into):
                return
            missing_s = (len(into) - filled) / self.format.rate
            longest_s = _LONGEST_SLEEP_OF_BUFFER * self._stream.buffer_s
            self._clock.sleep(min(missing_s + _WAKE_LATE_S, longest_s))
