"""pyannote's segmentation model as a counter. It hears clear audio, and three voices at most."""

from pathlib import Path

import numpy as np
import soxr
from huggingface_hub import hf_hub_download

from edge_daemon.array_types import Floats
from edge_daemon.ear.counter import one_thread_session
from edge_daemon.ear.shredder import RATE
from edge_daemon.errors import UsageError
from edge_daemon.lab.scenes.turns import TALKER_S

_MODEL = "onnx-community/pyannote-segmentation-3.0", "onnx/model.onnx"
# (class, speaker): nobody, each speaker alone, then each pair.
_SPEAKING = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]])


def pyannote_file() -> Path:
    try:
        return Path(hf_hub_download(*_MODEL))
    except Exception:  # the hub's and its HTTP client's errors share no narrower base
        raise UsageError(
            f"Can't fetch {_MODEL[0]} from Hugging Face. Check the connection, or pass --no-peer."
        ) from None


class Pyannote:
    def __init__(self) -> None:
        self._session = one_thread_session(pyannote_file().read_bytes())

    def scores(self, samples: Floats) -> Floats:
        """(frame, class), from mono at 16 kHz."""
        return np.asarray(self._session.run(None, {"input_values": samples[None, None]})[0][0])

    def __call__(self, samples: Floats, rate: int) -> int:
        mono = samples.reshape(len(samples), -1).mean(axis=1, dtype=np.float32)
        classes = self.scores(soxr.resample(mono, rate, RATE)).argmax(axis=1)
        spoken_s = _SPEAKING[classes].mean(axis=0) * len(samples) / rate
        return int((spoken_s >= TALKER_S).sum())
