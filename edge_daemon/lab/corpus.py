"""Read the public corpus: voices, noises, measured rooms and who-speaks-when."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import soundfile
import soxr

from edge_daemon.array_types import Floats
from edge_daemon.ear.shredder import RATE
from edge_daemon.errors import UsageError

AUDIO_SUFFIXES = {".flac", ".mp3", ".ogg", ".opus", ".wav"}
_FOLDERS = ("speech", "noise", "rooms", "turns")
# Recordings by their kind, which is the first word of a file's name.
Sounds = dict[str, list[Floats]]


@dataclass(frozen=True)
class Turn:
    speaker: str
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Corpus:
    root: Path
    # Of each folder's speakers, rooms or sounds, only this many are read. None reads them all.
    sample_size: int | None = None

    @classmethod
    def find(cls, given: Path | None) -> "Corpus":
        root = given or os.environ.get("HUSHCOUNT_CORPUS")
        if not root:
            raise UsageError("No corpus. Pass --corpus FOLDER or set HUSHCOUNT_CORPUS.")
        missing = [name for name in _FOLDERS if not Path(root, name).is_dir()]
        if missing:
            raise UsageError(
                f"{root} is not a corpus: it has no folder {', '.join(missing)}. "
                "See docs/training.md for the layout."
            )
        return cls(Path(root))

    def speakers(self, split: str) -> dict[str, list[Path]]:
        folders = sorted(p for p in self._folder("speech", split).iterdir() if p.is_dir())
        recorded = {folder: files for folder in folders if (files := audio_files(folder))}
        return {folder.name: recorded[folder] for folder in self._sample(list(recorded))}

    def noises(self, split: str) -> list[Floats]:
        return [clip for clips in self.noises_by_kind(split).values() for clip in clips]

    def noises_by_kind(self, split: str) -> Sounds:
        return _by_kind(self._files("noise", split))

    def sounds(self, split: str, source: Literal["people", "building"]) -> Sounds:
        """People who don't talk, or what an empty room hears."""
        return _by_kind(self._files("sounds", f"{split}/{source}"))

    def laughs(self, split: str) -> list[Floats]:
        """A corpus need have none."""
        folder = self.root / "laughter" / split
        return [read_mono(path) for path in audio_files(folder)] if folder.is_dir() else []

    def rooms(self, split: str) -> list[Floats]:
        return [read_mono(path) for path in self._files("rooms", split)]

    def meetings(self, split: str) -> list[list[Turn]]:
        # The corpus has no validation turns; validation differs in voices, rooms and noises.
        folder = self._folder("turns", "test" if split == "test" else "train")
        return [read_turns(path) for path in sorted(folder.glob("*.rttm"))]

    def _files(self, kind: str, split: str) -> list[Path]:
        return self._sample(audio_files(self._folder(kind, split)))

    def _sample(self, paths: list[Path]) -> list[Path]:
        """Evenly spaced, since neighbours by name are of one source or kind."""
        size = min(self.sample_size or len(paths), len(paths))
        return [paths[number * len(paths) // size] for number in range(size)]

    def _folder(self, kind: str, split: str) -> Path:
        folder = self.root / kind / split
        if not folder.is_dir() or not any(folder.iterdir()):
            raise UsageError(f"{folder} is missing or empty. See docs/training.md for the layout.")
        return folder


def _by_kind(files: list[Path]) -> Sounds:
    sounds: Sounds = {}
    for path in files:
        sounds.setdefault(path.stem.split("-")[0], []).append(read_mono(path))
    return sounds


def merged(*collections: Sounds) -> Sounds:
    kinds = dict.fromkeys(kind for sounds in collections for kind in sounds)
    return {kind: [clip for each in collections for clip in each.get(kind, [])] for kind in kinds}


def audio_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder of WAV, FLAC, Ogg or MP3 files.")
    return sorted(path for path in folder.iterdir() if path.suffix.lower() in AUDIO_SUFFIXES)


def read_mono(path: Path) -> Floats:
    return read_channels(path, 0)


def read_channels(path: Path, channels: int | slice = slice(None)) -> Floats:
    try:
        samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise UsageError(f"{path} can't be read as audio: {error.error_string}") from None
    return np.asarray(soxr.resample(samples[:, channels], rate, RATE), np.float32)


def read_turns(path: Path) -> list[Turn]:
    """The SPEAKER lines of an RTTM file, by start time."""
    turns, recordings = [], set()
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    for number, line in enumerate(lines, 1):
        fields = line.split()
        if not fields or fields[0].startswith((";", "#", "SPKR-INFO")):
            continue
        try:
            start_s, length_s, speaker = float(fields[3]), float(fields[4]), fields[7]
            if not (0 <= start_s < 1e9 and 0 <= length_s < 1e9):
                raise ValueError
        except (IndexError, ValueError):
            raise UsageError(
                f"{path}, line {number}: expected 'SPEAKER file 1 START LENGTH <NA> <NA> NAME', "
                "with times in seconds such as 12.5."
            ) from None
        recordings.add(fields[1])
        turns.append(Turn(speaker, start_s, start_s + length_s))
    if len(recordings) > 1:
        raise UsageError(f"{path} labels several recordings. Give each its own RTTM file.")
    return sorted(turns, key=lambda turn: turn.start_s)
