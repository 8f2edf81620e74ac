"""The presence network: is anybody in this room? It builds on what the counter has heard."""

import torch
from torch import Tensor, nn

from edge_daemon.ear.bands import BANDS, EDGES_HZ, STATISTICS
from edge_daemon.ear.shredder import LEVEL_BAND_HZ, frames_in
from edge_daemon.lab.training.encoder import CHANNELS, PATCH_BINS, PLACES, WIDTH, patches
from edge_daemon.lab.training.examples import FRONT_END
from edge_daemon.lab.training.network import POOLED
from edge_daemon.limits import MIN_WINDOW_S

SUMMARY = 96
_PATCH, _FRAME = 32, 64
# Even the shortest window has this many frames, whose levels tell a clock from typing.
_RANKED = frames_in(MIN_WINDOW_S)
_SPEECH_BANDS = slice(*map(EDGES_HZ.index, LEVEL_BAND_HZ))
_FIGURES = 2 * STATISTICS * BANDS + _RANKED
_DROPOUT = 0.15


class PresenceNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.patch = nn.Linear(CHANNELS * PATCH_BINS, _PATCH)
        self.merge = nn.Linear(2 * _PATCH, _PATCH)
        self.texture = nn.Linear(PLACES // 2 * _PATCH, _FRAME)
        self.voice = nn.Linear(WIDTH, _FRAME)
        self.level = nn.Linear(3, _FRAME)
        self.frame = nn.Linear(_FRAME, _FRAME)
        self.whole_window = nn.Sequential(
            nn.Linear(_FIGURES, 2 * _FRAME),
            nn.ReLU(),
            nn.Linear(2 * _FRAME, _FRAME),
        )
        self.counted = nn.Sequential(nn.Dropout(_DROPOUT), nn.Linear(POOLED, _FRAME // 2))
        self.summarise = nn.Sequential(
            nn.Dropout(_DROPOUT),
            nn.Linear(4 * _FRAME + _FRAME // 2, SUMMARY),
            nn.ReLU(),
            nn.Linear(SUMMARY, SUMMARY),
            nn.ReLU(),
        )
        self.head = nn.Linear(SUMMARY, 1)

    def forward(
        self, spectra: Tensor, levels: Tensor, bands: Tensor, embeddings: Tensor, pooled: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The logit, (batch, 1), and what it is read from, (batch, SUMMARY).

        `embeddings` and `pooled` are the counter's. A lone window has no batch axis.
        """
        db = levels[..., None] * FRONT_END.level_range_db
        above_floor = ((db - db.amin(-2, keepdim=True)) / 2).log1p()
        loud = torch.cat([above_floor - 1, (db / 10).clamp(min=-4), (db / 3).exp()], -1)

        maps = self.patch(patches(spectra, CHANNELS)).relu()
        maps = self.merge(maps.reshape(-1, self.merge.in_features)).relu()
        texture = self.texture(maps.reshape(*levels.shape[:-1], -1, self.texture.in_features))
        frames = self.frame((texture + self.voice(embeddings) + self.level(loud)).relu()).relu()
        frames = frames.float()
        loudest = ((db / 4).softmax(-2) * frames).sum(-2)

        ranked = above_floor[..., 0].topk(_RANKED, -1).values - 1
        whole = self.whole_window(
            torch.cat([_band_figures(bands), ranked], -1).reshape(-1, _FIGURES)
        )
        heard = torch.cat([2 * frames.mean(-2), frames.amax(-2) / 2, loudest], -1)
        parts = heard.reshape(-1, 3 * _FRAME), whole.relu(), self.counted(pooled).relu()
        summary = self.summarise(torch.cat(parts, -1))
        return self.head(summary).float(), summary


def _band_figures(bands: Tensor) -> Tensor:
    """The window's spectrum, and how far each band rises above its own background."""
    usual = bands[..., 1:2, _SPEECH_BANDS].mean(-1, keepdim=True)
    # An 8 kHz microphone's upper bands are empty.
    shape = (bands - usual).clamp(-12, 12)
    power, level, loudest, quietest = torch.split(shape, 1, -2)
    rises = [loudest - level, power - level, level - quietest, loudest - power]
    return torch.cat([shape / 3, 2 * torch.cat(rises, -2).clamp(min=0).sqrt() - 2], -2).flatten(-2)
