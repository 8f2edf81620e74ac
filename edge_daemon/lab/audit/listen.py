"""Write a recording's shreds as a WAV, so that anyone can hear what the daemon holds."""

from contextlib import closing, suppress
from pathlib import Path
from random import SystemRandom

import soundfile

from edge_daemon.ear.intake import Intake
from edge_daemon.ear.recording import Recording
from edge_daemon.ear.shredder import RATE
from edge_daemon.errors import HushcountError, UsageError
from edge_daemon.host.stopwatch import Stopwatch
from edge_daemon.lab.shredding import waveforms
from edge_daemon.limits import MAX_WINDOW_S
from edge_daemon.protocol.failures import EndOfInput, NoSignal


def write_shreds(source: Path, target: Path) -> None:
    if target.exists():
        raise UsageError(f"{target} exists. Name a new file.")
    with (
        closing(Recording(source)) as recording,
        target.open("xb") as file,
        soundfile.SoundFile(file, "w", RATE, 1, "PCM_24", format="WAV") as out,
        suppress(EndOfInput),
    ):
        intake = Intake(recording.format, Stopwatch())
        while True:
            try:
                lanes = intake.window(recording, MAX_WINDOW_S, SystemRandom())
            except NoSignal:
                raise HushcountError(f"{source} holds samples that are not numbers.") from None
            loudest = max((waveforms(lane.shreds) for lane in lanes), key=lambda some: some.std())
            out.write(loudest.ravel().clip(-1, 1))
