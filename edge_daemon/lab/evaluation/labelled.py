"""Score recordings whose talkers are known, from an RTTM file or from the file's name."""

import logging
import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from edge_daemon.ear.recording import Recording
from edge_daemon.ear.source import NoSignal
from edge_daemon.errors import UsageError
from edge_daemon.lab.corpus import audio_files, read_turns
from edge_daemon.lab.evaluation.metrics import Trial
from edge_daemon.lab.hearing import Ear
from edge_daemon.lab.scenes.turns import count_talkers, excerpt
from edge_daemon.limits import MAX_TALKERS, MAX_WINDOW_S

log = logging.getLogger(__name__)

_HOP_S = MAX_WINDOW_S / 2


def labelled_trials(ear: Ear, folder: Path) -> list[Trial]:
    if not folder.is_dir() or not (files := audio_files(folder)):
        raise UsageError(f"{folder} is not a folder of WAV, FLAC, Ogg or MP3 files.")
    if not (trials := [trial for path in files for trial in _trials(ear, path)]):
        raise UsageError(f"{folder} holds nothing but digital silence.")
    return trials


def _trials(ear: Ear, path: Path) -> Iterator[Trial]:
    rttm, named = path.with_suffix(".rttm"), re.match(r"(\d+)_", path.name)
    if not rttm.exists() and not (named and int(named[1]) < 100):
        raise UsageError(
            f"{path} has no label. Put {rttm.name} beside it, or start its name with the number "
            "of talkers, as in 3_lunch.wav."
        )
    turns = read_turns(rttm) if rttm.exists() else None
    with closing(Recording(path)) as recording:
        rate, channels = recording.format.rate, recording.format.channels
        hop = int(np.ceil(_HOP_S * rate))
        window = np.zeros((2 * hop, channels), np.float32)
        filled, start_s = recording.read(window), 0.0
        # A recording shorter than a window is scored whole; a longer one in whole windows.
        while filled >= MAX_WINDOW_S * rate or not start_s:
            if turns is not None:
                truth = count_talkers(excerpt(turns, start_s, min(filled / rate, MAX_WINDOW_S)))
            elif named:
                truth = int(named[1])
            try:
                count = ear(window[:filled], rate)
                yield Trial(path.name, min(truth, MAX_TALKERS), count.talkers, count.confidence)
            except NoSignal:
                log.warning("%s has no signal at %g s; that window is not scored.", path, start_s)
            window[:hop] = window[hop:]
            filled, start_s = hop + recording.read(window[hop:]), start_s + _HOP_S
