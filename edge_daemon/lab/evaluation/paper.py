"""Table 1 of Williams, Yazdanpanah and Stein (ICASSP 2023), by their method, on this corpus."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_daemon.array_types import Floats
from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.corpus import Corpus
from edge_daemon.lab.scenes.signals import at_level
from edge_daemon.lab.scenes.voices import Voices
from edge_daemon.lab.shredding import CONDITIONS, shred_whole
from edge_daemon.lab.spectra import cepstra, log_bands, power_spectra
from edge_daemon.limits import MAX_TALKERS

COLUMNS = {"original": "clear", "shredded": "shuffled", "shredded and reversed": "paper"}
# Each maps (clip, sample) to (clip, time, channel).
INPUTS: dict[str, Callable[[Floats], Floats]] = {
    "waveform": lambda clips: clips[..., None],
    "MFCC": lambda clips: cepstra(power_spectra(clips), 20),
    "LFCC": lambda clips: cepstra(power_spectra(clips), 20, mel=False),
    "magnitude spectrum": lambda clips: np.sqrt(power_spectra(clips)),
    "mel spectrum": lambda clips: log_bands(power_spectra(clips), 40),
}
# Accuracy in percent and MSE, in the order of COLUMNS.
PUBLISHED = {
    "waveform": ((30.9, 0.8), (34.9, 0.9), (28.7, 0.9)),
    "MFCC": ((20.9, 1.3), (30.8, 1.4), (20.9, 1.5)),
    "LFCC": ((27.5, 1.8), (28.0, 1.8), (28.3, 1.5)),
    "magnitude spectrum": ((16.2, 2.1), (19.1, 2.1), (22.8, 2.1)),
    "mel spectrum": ((16.5, 2.6), (19.0, 1.7), (23.4, 1.7)),
}
_PATIENCE = 5
_BATCH = 20
_CHANNELS = 32

Batches = list[tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Cell:
    input: str
    column: str
    accuracy_percent: float
    mse: float
    epochs: int
    published_accuracy_percent: float
    published_mse: float


def paper_table(corpus: Corpus, clips: int, max_epochs: int, seed: int) -> Iterator[Cell]:
    torch.set_flush_denormal(True)
    sizes = {"train": clips, "validation": clips // 5, "test": clips // 2}
    audio = {split: _mixtures(corpus, split, size, seed) for split, size in sizes.items()}
    for place, (column, condition) in enumerate(COLUMNS.items()):
        random = Random(seed)
        shredded = {
            split: [
                (np.stack([shred_whole(c, CONDITIONS[condition], random).ravel() for c in some]), y)
                for some, y in batches
            ]
            for split, batches in audio.items()
        }
        for name, extract in INPUTS.items():
            data = {
                split: [(torch.from_numpy(extract(some)).mT.contiguous(), y) for some, y in batches]
                for split, batches in shredded.items()
            }
            torch.manual_seed(seed)
            network, epochs = _fit(data["train"], data["validation"], max_epochs)
            logits, truth = _predict(network, data["test"])
            error = (logits.argmax(1) - truth).double()
            accuracy = round(100 * float((error == 0).double().mean()), 1)
            mse = round(float(error.square().mean()), 2)
            yield Cell(name, column, accuracy, mse, epochs, *PUBLISHED[name][place])


def _mixtures(corpus: Corpus, split: str, clips: int, seed: int) -> list[tuple[Floats, Tensor]]:
    """Batches of 1 to 10 voices at -26 dBov; the clips of a batch share a length of 2 to 5 s."""
    voices, rng = Voices(corpus, split, vary_speed=False), np.random.default_rng(seed)
    classes = np.arange(_BATCH) % MAX_TALKERS

    def mixture(talkers: int, samples: int) -> Floats:
        talk = [voices.talk(rng, voice, samples) for voice in voices.choose(rng, talkers)]
        return at_level(np.sum(talk, axis=0), -26)

    lengths = rng.integers(2 * RATE, 5 * RATE, max(clips // _BATCH, 1))
    return [
        (np.stack([mixture(int(c) + 1, n) for c in classes]), torch.tensor(classes))
        for n in lengths
    ]


def _network(channels: int) -> nn.Sequential:
    """Three layers of convolution, max pooling and dropout; no dense layer."""
    layers: list[nn.Module] = [nn.BatchNorm1d(channels, affine=False)]
    first = (64, 32, 4) if channels == 1 else (3, 1, 2)
    for kernel, stride, pool in (first, (3, 1, 2), (3, 1, 2)):
        layers += [nn.Conv1d(channels, _CHANNELS, kernel, stride), nn.MaxPool1d(pool), nn.ReLU()]
        layers.append(nn.Dropout(0.2))
        channels = _CHANNELS
    layers += [nn.Conv1d(channels, MAX_TALKERS, 1), nn.AdaptiveAvgPool1d(1), nn.Flatten()]
    return nn.Sequential(*layers)


def _fit(training: Batches, validation: Batches, max_epochs: int) -> tuple[nn.Module, int]:
    network = _network(training[0][0].shape[1])
    optimiser = torch.optim.Adam(network.parameters(), 2e-3, fused=True)
    best_loss, best_epoch, best_weights, epoch = float("inf"), 0, {}, 0
    while epoch < min(max_epochs, best_epoch + _PATIENCE):
        epoch += 1
        network.train()
        for index in torch.randperm(len(training)).tolist():
            inputs, classes = training[index]
            optimiser.zero_grad()
            torch.autograd.backward(functional.cross_entropy(network(inputs), classes))
            optimiser.step()
        if (loss := float(functional.cross_entropy(*_predict(network, validation)))) < best_loss:
            best_loss, best_epoch = loss, epoch
            best_weights = {name: value.clone() for name, value in network.state_dict().items()}
    network.load_state_dict(best_weights)
    return network, epoch


@torch.no_grad()
def _predict(network: nn.Module, batches: Batches) -> tuple[Tensor, Tensor]:
    network.eval()
    return torch.cat([network(x) for x, _ in batches]), torch.cat([y for _, y in batches])
