"""Can the words be recovered? Transcribe shreds as they are, rejoined, and in their true order."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from random import Random

import numpy as np
from numpy.random import Generator

from edge_daemon.array_types import Doubles, Floats
from edge_daemon.lab.audit import rejoining
from edge_daemon.lab.audit.material import (
    LEVEL_DB,
    WINDOW,
    AuditMaterial,
    Utterance,
    any_crop,
    stolen,
)
from edge_daemon.lab.audit.plan import Finding, Size, seeded
from edge_daemon.lab.audit.recognisers import match_error_rate, recognisers
from edge_daemon.lab.audit.restoring import EnvelopeRestorer, with_gaps
from edge_daemon.lab.audit.unflattening import partly_unflattened, unflattened
from edge_daemon.lab.scenes.signals import at_level
from edge_daemon.lab.shredding import CONDITIONS

ORDER_GIVEN = "true_order"

_Scorers = dict[str, Callable[[Floats], Doubles]]


@dataclass(frozen=True)
class _Mixture:
    samples: Floats
    texts: list[str]


class _Rejoiner:
    def __init__(
        self,
        rng: Generator,
        voices: list[Floats],
        steps: int,
        condition: str,
        prepare: Callable[[Floats], Floats] = np.asarray,
    ) -> None:
        self._prepare = prepare
        crops = (any_crop(rng, voices[i % len(voices)], WINDOW) for i in range(2 * steps))
        windows = [rejoining.describe(prepare(rejoining.in_order(c, condition))) for c in crops]
        self._learned = rejoining.LearnedRejoiner(rng, windows, steps)

    def __call__(self, shreds: Floats) -> Doubles:
        return self._learned.scores(rejoining.describe(self._prepare(shreds)))


def attack_words(material: AuditMaterial, size: Size, seed: int, whisper: str) -> Iterator[Finding]:
    listeners, voices, steps = recognisers(whisper), material.training, size.word_steps
    utterances = material.utterances(seeded(seed, "utterances"))
    restore = EnvelopeRestorer(seeded(seed, "restorer"), voices, steps)
    train = partial(_Rejoiner, seeded(seed, "rejoiners"), voices, steps)
    # The paper's two conditions cut the same frames, so one rejoiner serves all three.
    plain: _Scorers = {"learned": train("paper")}
    flattened: _Scorers = {
        "learned": train("default"),
        "unflattened+learned": train("default", partly_unflattened),
    }
    transcripts: dict[tuple[str, bytes], str] = {}
    cases = [(t, c) for t, n in enumerate(size.utterances, 1) if n for c in CONDITIONS]
    for talkers, condition in cases:
        mixtures = _mixtures(utterances, talkers, size.utterances[talkers - 1])
        rejoiners = {
            "seams": rejoining.seam_scores,
            **(flattened if condition == "default" else plain),
        }
        clips, joins = _arrangements(mixtures, condition, rejoiners, restore)
        for method, shares in joins.items():
            yield Finding(method, condition, talkers, "joins_restored", float(np.mean(shares)))
        for recogniser in listeners:
            for method, some in clips.items():
                # Several attacks can arrive at the same audio; transcribe it once.
                keys = [(recogniser.name, clip.tobytes()) for clip in some]
                new = {k: clip for k, clip in zip(keys, some, strict=True) if k not in transcripts}
                transcripts |= zip(new, recogniser(list(new.values())), strict=True)
                heard = [transcripts[key] for key in keys]
                yield Finding(
                    f"{recogniser.name}+{method}",
                    condition,
                    talkers,
                    "mer",
                    _error_on_nearest_talker(mixtures, heard),
                    order_given=method.startswith(ORDER_GIVEN),
                    details={"utterances": len(mixtures)},
                )


def _mixtures(utterances: list[Utterance], talkers: int, count: int) -> list[_Mixture]:
    mixtures = []
    for first in range(min(count, len(utterances))):
        group = [utterances[(first * talkers + i) % len(utterances)] for i in range(talkers)]
        length = max(len(utterance.samples) for utterance in group)
        mixed = np.sum([np.pad(u.samples, (0, length - len(u.samples))) for u in group], axis=0)
        mixtures.append(_Mixture(at_level(mixed, LEVEL_DB), [u.text for u in group]))
    return mixtures


def _arrangements(
    mixtures: list[_Mixture],
    condition: str,
    rejoiners: _Scorers,
    restore: Callable[[Floats], Floats],
) -> tuple[dict[str, list[Floats]], dict[str, list[float]]]:
    """Each method's audio for every mixture, and the share of true joins that it made."""
    steps, random = CONDITIONS[condition], Random(0)
    clips: dict[str, list[Floats]] = defaultdict(list)
    joins: dict[str, list[float]] = defaultdict(list)
    for mixture in mixtures:
        shreds = stolen(mixture.samples, condition, random)
        truth = rejoining.true_pieces(shreds, rejoining.in_order(mixture.samples, condition))
        orders = {"as_is": list(range(0, 2 * len(shreds), 2))}
        for method, score in rejoiners.items():
            order = rejoining.chain(score(shreds), steps.reverse)
            orders[method] = rejoining.the_right_way_round(order, truth)
            joins[method].append(rejoining.joins_restored(order, truth))
        if steps.shuffle:
            joins["chance"].append(rejoining.joins_by_chance(truth, steps.reverse))
        orders[ORDER_GIVEN] = truth
        for method, order in orders.items():
            frames = rejoining.pieces(shreds)[order]
            if not steps.shuffle and method in rejoiners:
                continue  # nobody rejoins audio that is already in order
            played = partly_unflattened(frames) if "unflattened" in method else frames
            clips[method].append(with_gaps(played) if steps.discard else played.ravel())
            if steps.flatten and method.endswith(("learned", ORDER_GIVEN)):
                clips[f"{method}+restorer"].append(restore(with_gaps(frames)))
        if steps.flatten:
            solved = unflattened(rejoining.pieces(shreds)[truth])
            clips[f"{ORDER_GIVEN}+solved"].append(with_gaps(solved))
    return clips, joins


def _error_on_nearest_talker(mixtures: list[_Mixture], heard: list[str]) -> float:
    """One talker's words are a leak, so each transcript is held against the talker it fits best."""
    nearest = [
        min((match_error_rate([text], [said]), text) for text in mixture.texts)[1]
        for mixture, said in zip(mixtures, heard, strict=True)
    ]
    return match_error_rate(nearest, heard)
