"""Audio files as a source: as fast as they can be read, or in real time like a microphone."""

import os
from pathlib import Path

import soundfile

from edge_daemon.arrays import Floats
from edge_daemon.clock import Clock
from edge_daemon.ear.memory import Vault
from edge_daemon.ear.source import MAX_RATE, MIN_RATE, Format
from edge_daemon.errors import HushcountError
from edge_daemon.limits import MAX_CHANNELS, MIN_WINDOW_S


class Recording:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.samples_read = 0
        try:
            # By descriptor, so that the content decides the format and the name does not.
            with path.open("rb") as file:
                self._file = soundfile.SoundFile(os.dup(file.fileno()))
        except OSError as error:
            raise HushcountError(f"{path}: {error.strerror}. Check the path.") from None
        except soundfile.LibsndfileError:
            raise HushcountError(
                f"{path} is not audio that can be read. Convert it to WAV, FLAC, Ogg or MP3."
            ) from None
        self.format = Format(self._file.samplerate, self._file.channels)
        if problem := self._problem():
            self.close()
            raise HushcountError(f"{path} {problem}.")

    def _problem(self) -> str | None:
        rate, channels = self.format.rate, self.format.channels
        if not MIN_RATE <= rate <= MAX_RATE:
            return f"is sampled at {rate} Hz. Resample it to between {MIN_RATE} and {MAX_RATE} Hz"
        if channels > MAX_CHANNELS:
            return f"has {channels} channels. Keep at most {MAX_CHANNELS}"
        if self._file.frames < MIN_WINDOW_S * rate:
            seconds = self._file.frames * 100 // rate / 100
            return f"is too short: {seconds:g} s. Counting needs at least {MIN_WINDOW_S:g} s"
        return None

    def begin_window(self) -> Format:
        return self.format

    def read(self, into: Floats) -> int:
        try:
            arrived = len(self._file.read(out=into))
        except soundfile.LibsndfileError as error:
            raise HushcountError(
                f"{self.path} is damaged after {self.samples_read / self.format.rate:.0f} s "
                f"({error.error_string}) Export it again."
            ) from None
        self.samples_read += arrived
        return arrived

    def end_window(self) -> None:
        pass

    def release(self) -> None:
        pass

    def close(self) -> None:
        self._file.close()


class Replay:
    """A recording that plays on between windows, as a room would."""

    def __init__(self, recording: Recording, interval_s: float, clock: Clock) -> None:
        self._recording = recording
        self._clock = clock
        self._rate = recording.format.rate
        self._interval_s = interval_s
        self._windows = 0
        self._started = clock.monotonic()
        self._vault = Vault()
        self._unheard = self._vault.floats(self._rate // 2, recording.format.channels)

    def begin_window(self) -> Format:
        start = round(self._windows * self._interval_s * self._rate)
        self._windows += 1
        with self._vault:
            while (gap := start - self._recording.samples_read) > 0:
                if not self.read(self._unheard[:gap]):
                    break
        return self._recording.format

    def read(self, into: Floats) -> int:
        arrived = self._recording.read(into)
        due = self._started + self._recording.samples_read / self._rate
        self._clock.sleep(due - self._clock.monotonic())
        return arrived

    def end_window(self) -> None:
        pass

    def release(self) -> None:
        pass
