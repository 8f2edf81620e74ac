"""Can words be had from the counter's frame embeddings? Rebuild their order, and voice them."""

from collections import defaultdict
from collections.abc import Iterator
from random import Random

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from edge_daemon.array_types import Floats
from edge_daemon.ear.shredder import FRAME, GAP
from edge_daemon.lab.audit import rejoining, restoring
from edge_daemon.lab.audit.insides import OpenedCounter
from edge_daemon.lab.audit.material import LEVEL_DB, WINDOW, AuditMaterial, any_crop, stolen
from edge_daemon.lab.audit.plan import Finding, Size, seeded
from edge_daemon.lab.audit.recognisers import match_error_rate, recognisers
from edge_daemon.lab.audit.words import ORDER_GIVEN
from edge_daemon.lab.scenes.signals import at_level

_MOMENTS_A_SHRED = (FRAME + GAP) // restoring.HOP


def attack_words_inside(
    counter: OpenedCounter, material: AuditMaterial, size: Size, seed: int, whisper: str
) -> Iterator[Finding]:
    rng, voices = seeded(seed, "embeddings"), material.training
    lessons = [_lesson(rng, counter, voices[i % len(voices)]) for i in range(2 * size.word_steps)]
    rejoiner = rejoining.LearnedRejoiner(rng, [rows for rows, _ in lessons], size.word_steps)
    features = lessons[0][0][0].numel()
    decoder = restoring.fit_envelopes(
        rng, lambda: _EmbeddingReader(features), lessons, size.word_steps
    )

    utterances = material.utterances(seeded(seed, "utterances"))[: size.utterances[0]]
    clips, joins, random = defaultdict(list), defaultdict(list), Random(seed)
    for utterance in utterances:
        shreds = stolen(utterance.samples, "default", random)
        truth = rejoining.true_pieces(shreds, rejoining.in_order(utterance.samples, "default"))
        rows = _with_a_direction(counter(shreds).embeddings)
        rebuilt = rejoining.chain(rejoiner.scores(rows), may_reverse=True)
        joins["embeddings+learned"].append(rejoining.joins_restored(rebuilt, truth))
        joins["embeddings+chance"].append(rejoining.joins_by_chance(truth, may_reverse=True))
        orders = {"learned": rejoining.the_right_way_round(rebuilt, truth), ORDER_GIVEN: truth}
        for method, order in orders.items():
            envelope = decoder(_both_ways(rows)[order][None])[0]
            hiss = rng.standard_normal((envelope.shape[1] - 1) * restoring.HOP, np.float32)
            clips[method].append(restoring.shaped(hiss, envelope))
    for method, shares in joins.items():
        yield Finding(method, "default", 1, "joins_restored", float(np.mean(shares)))
    texts, details = [u.text for u in utterances], {"utterances": len(utterances)}
    for recogniser in recognisers(whisper):
        for method, some in clips.items():
            name, error = (
                f"{recogniser.name}+embeddings+{method}",
                match_error_rate(texts, recogniser(some)),
            )
            yield Finding(name, "default", 1, "mer", error, method == ORDER_GIVEN, details)


def _lesson(rng: Generator, counter: OpenedCounter, voice: Floats) -> tuple[Tensor, Tensor]:
    """A window's embeddings in their true order and direction, and its clear audio's envelope."""
    clear = at_level(any_crop(rng, voice, WINDOW), LEVEL_DB)
    frames = rejoining.in_order(clear, "default")
    either_way = 2 * np.arange(len(frames)) + rng.integers(2, size=len(frames))
    rows = _with_a_direction(counter(rejoining.pieces(frames)[either_way]).embeddings)
    envelope = restoring.envelope(clear)[:, : len(frames) * _MOMENTS_A_SHRED]
    return _both_ways(rows)[either_way], envelope


def _with_a_direction(embeddings: Floats) -> Tensor:
    """(shred, 2, feature). Flipping the middle axis says that the shred should run backwards."""
    return torch.from_numpy(np.stack([embeddings, np.zeros_like(embeddings)], axis=1))


def _both_ways(rows: Tensor) -> Tensor:
    return torch.stack([rows, rows.flip(1)], 1).flatten(0, 1)


class _EmbeddingReader(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.shred = nn.Sequential(
            nn.LayerNorm(features), nn.Linear(features, 256), nn.GELU(),
            nn.Linear(256, _MOMENTS_A_SHRED * restoring.WIDTH),
        )  # fmt: skip

    def forward(self, rows: Tensor) -> tuple[Tensor, float]:
        moments: Tensor = self.shred(rows.flatten(2)).reshape(len(rows), -1, restoring.WIDTH)
        return moments.mT, -3
