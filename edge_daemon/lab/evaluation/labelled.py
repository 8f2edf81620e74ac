"""Score recordings whose talkers are known, from an RTTM file or from the file's name."""

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from edge_daemon.ear.recording import Recording
from edge_daemon.errors import UsageError
from edge_daemon.lab.corpus import Corpus, audio_files, read_turns
from edge_daemon.lab.evaluation.judge import Judge, Results
from edge_daemon.lab.evaluation.metrics import Trial
from edge_daemon.lab.scenes.turns import count_talkers, excerpt
from edge_daemon.limits import MAX_WINDOW_S

CHOSEN_ON = "chosen on"
_HOP_S = MAX_WINDOW_S / 2


def real_results(judge: Judge, corpus: Corpus, split: str) -> Results:
    """The corpus's real talk, as far as it has any. Only `test` includes the held-out set."""
    results: Results = {}
    if split == "test" and (held_out := corpus.root / "meetings").is_dir():
        results["real talk", "faint meetings"] = labelled_trials(judge, held_out)
    if (chosen_on := corpus.root / "meetings-validation").is_dir():
        for path in audio_files(chosen_on):
            trials = list(_trials(judge, path))
            speakers = {turn.speaker for turn in read_turns(path.with_suffix(".rttm"))}
            kind = "calls" if len(speakers) == 2 else "meeting"
            results.setdefault(("real talk", f"{kind} ({CHOSEN_ON})"), []).extend(trials)
    return results


def labelled_trials(judge: Judge, folder: Path) -> list[Trial]:
    if not (files := audio_files(folder)):
        raise UsageError(f"{folder} is not a folder of WAV, FLAC, Ogg or MP3 files.")
    trials = [trial for path in files for trial in _trials(judge, path)]
    if all(trial.unheard for trial in trials):
        raise UsageError(f"{folder} holds nothing but digital silence.")
    return trials


def _trials(judge: Judge, path: Path) -> Iterator[Trial]:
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
            yield judge(path.name, truth, window[:filled], rate)
            recording.begin_window()
            window[:hop] = window[hop:]
            filled, start_s = hop + recording.read(window[hop:]), start_s + _HOP_S
