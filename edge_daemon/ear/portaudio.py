"""All that is asked of PortAudio, sounddevice's private names included."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from typing import Any

from edge_daemon.array_types import Floats
from edge_daemon.ear.devices import SoundDevice, busy_cards, card_address, usb_port_of
from edge_daemon.ear.source import Format
from edge_daemon.errors import UsageError
from edge_daemon.protocol.failures import MicrophoneFailed, NoMicrophone, Overflow

# Sound servers claim 32 channels or more, and would copy the real ones to fill them.
_MAX_REAL_CHANNELS = 18
# The counter works at the first, so it is the cheapest. The last ones lose part of its band.
_CARD_RATES = (16_000, 48_000, 32_000, 44_100, 24_000, 22_050, 96_000, 192_000, 11_025, 8_000)
# An AC-3 encoder and a resampler, which would load over 10 MB of FFmpeg.
_FFMPEG_PLUGINS = (b"pcm.a52", b"pcm.lavrate")


class _Overriding:
    """A proxy for an object, with some of its attributes replaced."""

    def __init__(self, real: Any, **instead: Any) -> None:
        vars(self).update(instead, real=real)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)


@cache
def load() -> Any:
    """Imports sounddevice without its scan for devices, which could hang. Forks then share it."""
    # Where PulseAudio is installed, each scan would load a copy of this, and keep it.
    with suppress(OSError):
        ctypes.CDLL("libpulse.so.0")
    binding: Any = import_module("_sounddevice")
    ffi = binding.ffi
    binding.ffi = _Overriding(
        ffi, dlopen=lambda name: _Overriding(ffi.dlopen(name), Pa_Initialize=lambda: 0)
    )
    try:
        import sounddevice
    except OSError:
        raise UsageError(
            "PortAudio is not installed, so no microphone can be opened. "
            "Install it: sudo apt install libportaudio2"
        ) from None
    finally:
        binding.ffi = ffi
    if isinstance(sounddevice._lib, _Overriding):  # nobody had imported it before
        sounddevice._ffi, sounddevice._lib, sounddevice._initialized = ffi, sounddevice._lib.real, 0
    return sounddevice


def input_devices() -> list[SoundDevice]:
    """PortAudio scans once in each process, so a fresh list takes a fresh ear."""
    sounddevice = load()
    try:
        with _sparing_memory():
            sounddevice._initialize()
    except sounddevice.PortAudioError as error:
        raise NoMicrophone(f"PortAudio can't start: {error}. Check the sound system.") from None
    default = sounddevice.default.device[0]
    free = [
        SoundDevice(
            info["index"],
            info["name"],
            info["max_input_channels"],
            usb_port_of(info["name"]),
            info["index"] == default,
        )
        for info in sounddevice.query_devices()
        if info["max_input_channels"]
    ]
    return free + busy_cards(free)


@contextmanager
def _sparing_memory() -> Iterator[None]:
    """A scan loads every ALSA plugin. This hides the largest, and then unloads the rest."""
    alsa = ctypes.CDLL("libasound.so.2")
    alsa.snd_config_update()
    config, entry = ctypes.c_void_p.in_dll(alsa, "snd_config"), ctypes.c_void_p()
    for name in _FFMPEG_PLUGINS:
        if config and alsa.snd_config_search(config, name, ctypes.byref(entry)) == 0:
            alsa.snd_config_delete(entry)
    yield
    alsa.snd_config_update_free_global()


def is_alsa(device: SoundDevice) -> bool:
    host = load().query_devices(device.index)["hostapi"]
    return bool(load().query_hostapis(host)["name"] == "ALSA")


def best_format(
    device: SoundDevice, channels_wanted: int | None, on_a_server: bool = False
) -> Format:
    """A speakerphone's default rate may be its loudspeaker's, so each rate is tried."""
    sounddevice = load()
    channels = device.channels if device.channels <= _MAX_REAL_CHANNELS else channels_wanted or 2
    default = int(sounddevice.query_devices(device.index)["default_samplerate"])
    # A plugin takes any rate, but only a sound server is sure to resample well.
    cheapest_first = on_a_server or card_address(device.name)
    for rate in (*_CARD_RATES, default) if cheapest_first else (default, *_CARD_RATES):
        with suppress(sounddevice.PortAudioError):
            sounddevice.check_input_settings(device.index, channels, "float32", samplerate=rate)
            return Format(rate, channels)
    raise NoMicrophone(f"The microphone {device} takes no usual rate, or has just become busy.")


class Stream:
    """Open, but hearing nothing until `start`. Every method may raise MicrophoneFailed."""

    def __init__(
        self, device: SoundDevice, wanted: Format, block_s: float, buffer_s: float
    ) -> None:
        sounddevice = load()
        try:
            self._stream = sounddevice.RawInputStream(
                device=device.index,
                samplerate=wanted.rate,
                channels=wanted.channels,
                dtype="float32",
                blocksize=round(block_s * wanted.rate),
                latency=buffer_s,
            )
        except sounddevice.PortAudioError as error:
            code = error.args[1] if error.args[1:] else 0
            raise MicrophoneFailed(source=device.name, detail=abs(code)) from None
        # ALSA may grant less than was asked.
        self.buffer_s: float = min(self._stream.latency, buffer_s)
        self._calls, self._handle = sounddevice._lib, self._stream._ptr

    def start(self) -> None:
        self._checked(self._calls.Pa_StartStream(self._handle))

    def read_ready(self, into: Floats) -> int:
        """As many samples as have arrived and fit. Never waits."""
        ready = min(self._checked(self._calls.Pa_GetStreamReadAvailable(self._handle)), len(into))
        if ready:
            # sounddevice's own `read` would put the samples in a buffer that is not locked.
            buffer = load()._ffi.from_buffer(into)
            self._checked(self._calls.Pa_ReadStream(self._handle, buffer, ready))
        return ready

    def close(self) -> None:
        self._stream.close(ignore_errors=True)

    def _checked(self, status: int) -> int:
        if status == self._calls.paInputOverflowed:
            raise Overflow
        if status < 0:
            raise MicrophoneFailed(detail=-status)
        return status
