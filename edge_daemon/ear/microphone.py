"""The microphone as a source: open only while a window is heard, and never waited on for long."""

from collections.abc import Callable
from typing import Any

from edge_daemon.arrays import Floats
from edge_daemon.clock import Clock
from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.ear.devices import Device, choose, input_devices, portaudio, usb_port_of
from edge_daemon.ear.shredder import STRIDE_S
from edge_daemon.ear.source import Format, NoMicrophone, Overflow

STALL_S = 3.0
# How much clear audio the driver may hold. Less means more wake-ups and more overflows.
_BUFFER_S = 4 * STRIDE_S
_NAP_S = 2 * STRIDE_S


class Microphone:
    def __init__(
        self,
        settings: MicrophoneSettings,
        clock: Clock,
        keep_open: bool = False,
        before_first_use: Callable[[Device], None] = lambda _: None,
    ) -> None:
        self._before_first_use = before_first_use
        self.device: Device | None = None
        self._settings = settings
        self._clock = clock
        self._keep_open = keep_open
        self._stream: Any = None
        self._scanned = False
        self._unfinished_read = False

    def begin_window(self) -> Format:
        if self._stream is None:
            try:
                self._open()
            except NoMicrophone:
                # It may have been renumbered, or held for a moment by another program's scan.
                self._clock.sleep(STRIDE_S)
                self._open()
        assert self.device is not None
        return self.device.format

    def read(self, into: Floats) -> int:
        sounddevice = portaudio()
        self._unfinished_read = True
        filled, last_arrival = 0, self._clock.monotonic()
        while filled < len(into):
            try:
                ready = min(self._stream.read_available, len(into) - filled)
                if ready:
                    self._read_ready(into[filled : filled + ready])
            except sounddevice.PortAudioError as error:
                raise self._lost(f"stopped: {error.args[0]}") from None
            filled += ready
            if ready:
                last_arrival = self._clock.monotonic()
            elif self._clock.monotonic() - last_arrival > STALL_S:
                raise self._lost(f"sent nothing for {STALL_S:g} s")
            if missing := len(into) - filled:
                self._clock.sleep(min(missing / self._stream.samplerate + 0.02, _NAP_S))
        self._unfinished_read = False
        return filled

    def end_window(self) -> None:
        if self._unfinished_read or not self._keep_open:
            self.release()

    def release(self) -> None:
        stream, self._stream, self._unfinished_read = self._stream, None, False
        if stream is not None:
            stream.close(ignore_errors=True)

    def _open(self) -> None:
        # The cached index may now be another card's, if two microphones swapped places.
        if self.device is None or usb_port_of(self.device.name) != self.device.usb_port:
            rescan, self._scanned, self.device = self._scanned, True, None
            self.device = choose(input_devices(rescan), self._settings)
            self._before_first_use(self.device)
        sounddevice = portaudio()
        try:
            self._stream = sounddevice.RawInputStream(
                device=self.device.index,
                samplerate=self.device.format.rate,
                channels=self.device.format.channels,
                dtype="float32",
                blocksize=round(STRIDE_S * self.device.format.rate),
                latency=_BUFFER_S,
            )
            self._stream.start()
        except sounddevice.PortAudioError as error:
            raise self._lost(f"can't be opened: {error.args[0]}") from None

    def _read_ready(self, into: Floats) -> None:
        # sounddevice's own `read` would put the samples in a buffer that is not locked.
        sounddevice = portaudio()
        buffer = sounddevice._ffi.from_buffer(into)
        status = sounddevice._lib.Pa_ReadStream(self._stream._ptr, buffer, len(into))
        if status == sounddevice._lib.paInputOverflowed:
            raise Overflow
        sounddevice._check(status)

    def _lost(self, what: str) -> NoMicrophone:
        device, self.device = self.device, None
        self.release()
        return NoMicrophone(
            f"The microphone {device} {what}. Check its cable, and that no other program holds it."
        )
