"""An audio file as a source, read to its real end whatever its header says."""

import io
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from edge_daemon.array_types import Floats
from edge_daemon.ear.containers import (
    HEAD_BYTES,
    first_bad_ogg_page,
    open_container,
    stated_length_s,
    wav_length,
)
from edge_daemon.ear.decoding import Damage, decode
from edge_daemon.ear.source import MAX_RATE, MIN_RATE, AudioSource, Format
from edge_daemon.errors import HushcountError
from edge_daemon.limits import MAX_CHANNELS, MIN_WINDOW_S
from edge_daemon.protocol.failures import DamagedRecording

# No playlist is among these, and with no protocol allowed nothing else can be opened.
_OPTIONS = {
    "format_whitelist": "wav,w64,flac,ogg,mp3,mov,aac,aiff,caf,au,matroska,asf,amr,wv,nistsphere",
    "protocol_whitelist": "none",
    "max_probe_packets": "1",  # or opening a WAV takes longer than counting it
}
_PADDING_S = 0.25


class Recording(AudioSource):
    def __init__(self, path: Path) -> None:
        """`-` is standard input."""
        self.path = path
        self.samples_read = self._window_start = 0
        self._damage = ""
        try:
            raw = io.FileIO(0 if str(path) == "-" else path)
            raw.name = ""  # so that the content decides the format
            self._file: io.BufferedReader = io.BufferedReader(raw, HEAD_BYTES)
        except OSError as error:
            raise HushcountError(f"{path}: {error.strerror}. Check the path.") from None
        try:
            self._open()
        except HushcountError:
            self.close()
            raise

    def _open(self) -> None:
        try:
            promised_s, unsure_length = wav_length(self._file)
            options = _OPTIONS | {"ignore_length": str(int(unsure_length))}
            self._damaged_at = first_bad_ogg_page(self._file)
            container = open_container(self._file, **options)
            stream = container.streams.audio[0]
            rate, channels = stream.codec_context.rate, stream.codec_context.channels
            self.format = Format(rate, channels)
        except (av.FFmpegError, AttributeError, IndexError, OSError):
            raise HushcountError(
                f"{self.path} is not audio that can be read, or is cut off. "
                "Export it again as WAV, FLAC, Ogg or MP3."
            ) from None
        if not MIN_RATE <= rate <= MAX_RATE:
            raise HushcountError(
                f"{self.path} is sampled at {rate} Hz. "
                f"Resample it to between {MIN_RATE} and {MAX_RATE} Hz."
            )
        if not 0 < channels <= MAX_CHANNELS:
            raise HushcountError(
                f"{self.path} has {channels} channels. Keep at most {MAX_CHANNELS}."
            )
        if container.format.name != "wav":
            promised_s = stated_length_s(container, stream)
        self._frames = self._decode(container, stream, promised_s)
        self._pending: Floats = np.empty((0, channels), np.float32)

    @property
    def played_s(self) -> float:
        return self.samples_read / self.format.rate

    def begin_window(self) -> Format:
        self._window_start = self.samples_read
        return self.format

    def read(self, into: Floats) -> int:
        filled = 0
        for piece in self._pieces(len(into)):
            into[filled : filled + len(piece)] = piece
            filled += len(piece)
        # What lies before the damage is counted first.
        if (
            self._damage
            and self.samples_read - self._window_start < MIN_WINDOW_S * self.format.rate
        ):
            raise DamagedRecording(self._damage, detail=round(self.played_s))
        return filled

    def close(self) -> None:
        self._file.close()

    def _pieces(self, wanted: int) -> Iterator[Floats]:
        while wanted > 0:
            if not len(self._pending):
                if (frame := next(self._frames, None)) is None:
                    return
                self._pending = np.asarray(frame.to_ndarray(), np.float32).reshape(
                    frame.samples, -1
                )
            piece, self._pending = self._pending[:wanted], self._pending[wanted:]
            self.samples_read += len(piece)
            wanted -= len(piece)
            yield piece

    def _decode(
        self, container: av.container.InputContainer, stream: av.AudioStream, promised_s: float
    ) -> Iterator[av.AudioFrame]:
        layout, rate, kind, broken = stream.codec_context.layout, self.format.rate, None, False
        try:
            for frame in decode(container, self._damaged_at):
                # Joined files may differ in their rates and channels.
                if kind != (kind := (frame.format.name, frame.layout.name, frame.rate)):
                    converter = av.AudioResampler("flt", layout, rate)
                yield from converter.resample(frame)
        except (Damage, av.FFmpegError, OSError):
            broken = True
        seconds = self.samples_read * 100 // rate / 100
        if not seconds and not self._file.seekable() and "m4a" in container.format.name:
            self._damage = "This M4A can't be read from a pipe. Name its file."
        elif broken or seconds < promised_s - _PADDING_S:
            self._damage = (
                f"{self.path} is cut off or damaged: {seconds:g} s could be read. Export it again."
            )
        elif seconds < MIN_WINDOW_S:
            self._damage = (
                f"{self.path} is too short: {seconds:g} s. "
                f"Counting needs at least {MIN_WINDOW_S:g} s."
            )


class SampledRecording(Recording):
    """Plays on between windows, as a room would."""

    def __init__(self, path: Path, interval_s: float, first_window: int = 0) -> None:
        super().__init__(path)
        self._interval_s, self._window = interval_s, first_window

    def begin_window(self) -> Format:
        start = round(self._window * self._interval_s * self.format.rate)
        self._window += 1
        for _ in self._pieces(start - self.samples_read):
            pass
        return super().begin_window()
