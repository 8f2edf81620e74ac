"""Score `occupied` and `in_use` over whole visits, beside talk alone and a loudness threshold."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from edge_daemon.config.occupancy import OccupancySettings
from edge_daemon.lab.corpus import Corpus
from edge_daemon.lab.evaluation.tracking import PER_MINUTE, Row, track
from edge_daemon.lab.hearing import Ear
from edge_daemon.lab.scenes.stays import STAYS, WINDOWS, Stay, StayMixer
from edge_daemon.protocol.count import ConfusionTables, Count

# By then the hold after a meeting has run out.
_SCORED_FROM = 20 * PER_MINUTE
_HOLD_WINDOWS = round(OccupancySettings().hold_minutes * PER_MINUTE)
# The plain peer: a room is occupied for a hold after any window this far above its tone.
THRESHOLD_DB = 6


@dataclass(frozen=True)
class HeardStay:
    tone_db: float
    counts: list[Count]


def evaluate_presence(
    corpus: Corpus, split: str, model: Path | None, visits: int, seed: int
) -> list[Row]:
    ear, mixer, rows = Ear(model), StayMixer(corpus, split), []
    for place, (name, stay) in enumerate(tqdm(STAYS.items(), "scenes")):
        heard = []
        for number in range(visits):
            rng = np.random.default_rng([seed, place, number])
            tone, *counts = map(ear, mixer.windows(rng, stay, number))
            heard.append(HeardStay(tone.level_db, counts))
        rows.append({"scene": name, **score(stay, heard, ear.counter.confusion)})
    return rows


def score(stay: Stay, visits: list[HeardStay], confusion: ConfusionTables) -> Row:
    """Shares of the readings from minute 20, and the minutes of use in a whole visit."""
    states = [track(visit.counts, confusion) for visit in visits]
    talk_alone = [
        track([replace(count, somebody=None) for count in visit.counts], confusion)
        for visit in visits
    ]
    readings = {
        "occupied": [[state.occupied is True for state in visit] for visit in states],
        "unknown": [[state.occupied is None for state in visit] for visit in states],
        "talk_alone": [[state.occupied is True for state in visit] for visit in talk_alone],
        "loudness_threshold": [_loud_within_the_hold(visit) for visit in visits],
    }
    shares = {name: np.array(flags)[:, _SCORED_FROM:].mean() for name, flags in readings.items()}
    in_use = np.mean([sum(bool(state.in_use) for state in visit) for visit in states])
    return {
        "right_answer": int(stay.occupied),
        **{name: round(float(share), 3) for name, share in shares.items()},
        "minutes_in_use": round(float(in_use) / PER_MINUTE, 1),
        "true_minutes": (WINDOWS if stay.occupied else stay.meeting_windows) // PER_MINUTE,
    }


def _loud_within_the_hold(visit: HeardStay) -> list[bool]:
    loud = [count.level_db > visit.tone_db + THRESHOLD_DB for count in visit.counts]
    return [any(loud[max(now - _HOLD_WINDOWS, 0) : now + 1]) for now in range(len(loud))]
