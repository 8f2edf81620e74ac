"""Can the words be recovered? Transcribe shreds as they are, rejoined, and in their true order."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random

import numpy as np
from numpy.random import Generator
from tqdm import tqdm

from edge_daemon.arrays import Doubles, Floats
from edge_daemon.lab.audit import rejoining
from edge_daemon.lab.audit.material import LEVEL_DB, Material, Utterance, stolen
from edge_daemon.lab.audit.plan import Finding, Size
from edge_daemon.lab.audit.recognisers import Wav2Vec2, Whisper, match_error_rate
from edge_daemon.lab.audit.restoring import EnvelopeRestorer, with_gaps
from edge_daemon.lab.scenes.signals import at_level
from edge_daemon.lab.shredding import CONDITIONS

_ORDER_GIVEN = "true_order"


@dataclass(frozen=True)
class _Mixture:
    samples: Floats
    texts: list[str]


def attack_words(rng: Generator, material: Material, size: Size, whisper: str) -> Iterator[Finding]:
    recognisers = (Whisper(whisper), Wav2Vec2())
    utterances = material.utterances(rng)
    restore = EnvelopeRestorer(rng, material.training, size.network_steps)
    # The paper's two conditions cut the same frames, so one rejoiner serves all three.
    plain, flattened = (
        rejoining.LearnedRejoiner(rng, material.training, condition, size.network_steps)
        for condition in ("paper", "default")
    )
    transcripts: dict[tuple[str, bytes], str] = {}
    cases = [(t, c) for t, n in enumerate(size.utterances, 1) if n for c in CONDITIONS]
    for talkers, condition in tqdm(cases, "words"):
        mixtures = _mixtures(utterances, talkers, size.utterances[talkers - 1])
        rejoiner = flattened if condition == "default" else plain
        clips, joins = _arrangements(mixtures, condition, rejoiner, restore)
        for method, shares in joins.items():
            yield Finding(method, condition, talkers, "joins_restored", float(np.mean(shares)))
        for recogniser in recognisers:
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
                    order_given=method.startswith(_ORDER_GIVEN),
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
    rejoiner: rejoining.LearnedRejoiner,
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
        for method, score in (("seams", rejoining.seam_scores), ("learned", rejoiner.scores)):
            order = rejoining.chain(score(shreds), steps.reverse)
            orders[method] = rejoining.the_right_way_round(order, truth)
            joins[method].append(rejoining.joins_restored(order, truth))
        if steps.shuffle:
            by_chance = [rejoining.chain(s, steps.reverse) for s in _random_scores(len(shreds))]
            joins["chance"] += [rejoining.joins_restored(order, truth) for order in by_chance]
        orders[_ORDER_GIVEN] = truth
        for method, order in orders.items():
            frames = rejoining.pieces(shreds)[order]
            if not steps.shuffle and method in ("seams", "learned"):
                continue  # nobody rejoins audio that is already in order
            clips[method].append(with_gaps(frames) if steps.discard else frames.ravel())
            if steps.flatten and method in ("learned", _ORDER_GIVEN):
                clips[f"{method}+restorer"].append(restore(clips[method][-1]))
    return clips, joins


def _random_scores(frames: int) -> Doubles:
    return np.random.default_rng(frames).random((20, 2 * frames, 2 * frames))


def _error_on_nearest_talker(mixtures: list[_Mixture], heard: list[str]) -> float:
    """One talker's words are a leak, so each transcript is held against the talker it fits best."""
    nearest = [
        min((match_error_rate([text], [said]), text) for text in mixture.texts)[1]
        for mixture, said in zip(mixtures, heard, strict=True)
    ]
    return match_error_rate(nearest, heard)
