"""What training asks of the network: the count, and far more than that about each frame."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_daemon.lab.training.batches import Batch
from edge_daemon.lab.training.encoder import WIDTH
from edge_daemon.lab.training.network import Comparison, NetworkOutputs
from edge_daemon.limits import MAX_TALKERS

_IDENTITY = 48
IDENTITY_WEIGHT = 0.3
PAIR_WEIGHT = 2.0


def counting_loss(logits: Tensor, talkers: Tensor) -> Tensor:
    """Cross-entropy, plus the ranked probability score, which knows that 4 is near 5."""
    at_most = (talkers[:, None] <= torch.arange(MAX_TALKERS + 1)).float()
    ranked = (logits.softmax(1).cumsum(1) - at_most).square().sum(1).mean()
    return functional.cross_entropy(logits, talkers) + 0.5 * ranked


class FrameLoss(nn.Module):
    """Its weights, which know the corpus's speakers, are no part of the exported model."""

    def __init__(self, speakers: int) -> None:
        super().__init__()
        self.sounding = nn.Linear(WIDTH, 1)
        self.identity = nn.Linear(WIDTH, _IDENTITY)
        self.speakers = nn.Parameter(0.05 * torch.randn(speakers, _IDENTITY))
        self.speed = nn.Parameter(0.3 * torch.randn(_IDENTITY))

    def forward(self, outputs: NetworkOutputs, batch: Batch) -> Tensor:
        voices = batch.sounding.clamp(max=14).log1p()[..., None]
        heard = self.sounding(outputs.gathered.float())
        compared = torch.stack([_comparison_loss(c, batch) for c in outputs.comparisons])
        return (
            4 * functional.smooth_l1_loss(heard, voices, beta=0.3)
            + compared.mean()
            + _screening_loss(outputs.clear, batch)
            + IDENTITY_WEIGHT * self._identity_loss(outputs.embeddings, batch)
        )

    def _identity_loss(self, embeddings: Tensor, batch: Batch) -> Tensor:
        """From one frame, pick its speaker out of all who speak in the batch."""
        known = (batch.speaker.flatten() >= 0).nonzero()[:, 0]
        speakers, whose = torch.unique(batch.speaker.flatten()[known], return_inverse=True)
        speeds = torch.zeros(len(speakers)).scatter(0, whose, batch.speed.flatten()[known])
        candidates = self.speakers[speakers] + speeds[:, None] * self.speed
        logits = self.identity(embeddings.flatten(0, 1)[known].float())
        logits = logits @ functional.normalize(candidates).T
        return functional.cross_entropy(logits, whose, reduction="sum") / (len(known) + 1)


def _screening_loss(clear: Tensor, batch: Batch) -> Tensor:
    """In an empty room an outburst hides nothing, and is like any other noise."""
    talk = (batch.talkers > 0).float()[:, None].expand_as(clear)
    return functional.binary_cross_entropy_with_logits(clear, 1 - batch.hidden, talk)


def _comparison_loss(comparison: Comparison, batch: Batch) -> Tensor:
    led = batch.leader >= 0
    pairs = (led[:, :, None] & led[:, None, :]).float() * (1 - torch.eye(led.shape[1]))
    same = (batch.leader[:, :, None] == batch.leader[:, None, :]).float()
    binary = functional.binary_cross_entropy_with_logits
    mistaken = binary(comparison.same_voice, same, pairs, reduction="sum") / (pairs.sum() + 1)
    return binary(comparison.led, led.float()) + PAIR_WEIGHT * mistaken
