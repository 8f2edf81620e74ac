"""A speaker encoder that the user brings."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import kaldi_native_fbank
import numpy as np

from edge_daemon.array_types import Doubles, Floats
from edge_daemon.ear.counter import one_thread_session
from edge_daemon.ear.shredder import RATE
from edge_daemon.errors import UsageError
from edge_daemon.lab.audit.verifier import ByCosine, Maker

_USUAL_BANDS = 80


def kaldi_filter_bank(samples: Floats, bands: int) -> Floats:
    """(time, band): Kaldi's defaults on 16-bit samples, without dither."""
    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.mel_opts.num_bins = 0, bands
    bank = kaldi_native_fbank.OnlineFbank(options)
    bank.accept_waveform(RATE, (2**15 * samples).tolist())
    bank.input_finished()
    return np.array([bank.get_frame(time) for time in range(bank.num_frames_ready)], np.float32)


class OnnxEncoder(ByCosine):
    """One input: a waveform (1, sample), or a mean-normalised filter bank (1, time, band)."""

    def __init__(self, path: Path, *_: object) -> None:
        graph = path.read_bytes()
        self.size_kb = len(graph) / 1024
        try:
            self._session = one_thread_session(graph)
            (self._input,) = self._session.get_inputs()
            self.embed([np.random.default_rng(0).standard_normal((20, 2048), np.float32)])
        except Exception:  # onnxruntime's errors share no narrower base
            raise UsageError(
                f"{path} can't be used. A speaker encoder is an ONNX model with one float input, "
                "(1, samples) at 16 kHz or (1, frames, mel bands)."
            ) from None

    def embed(self, clips: list[Floats]) -> Doubles:
        outputs = (self._session.run(None, {self._input.name: self._heard(c)[None]}) for c in clips)
        return np.stack([output[0].ravel() for output in outputs], dtype=float)

    def _heard(self, clip: Floats) -> Floats:
        if len(self._input.shape) == 2:
            return clip.ravel()
        bands = self._input.shape[2] if isinstance(self._input.shape[2], int) else _USUAL_BANDS
        logs = kaldi_filter_bank(clip.ravel(), bands)
        return np.asarray(logs - logs.mean(axis=0), np.float32)


def named_encoders(paths: Iterable[Path]) -> dict[str, Maker]:
    """`onnx_<stem>`. Later files of the same name are `onnx_<stem>_2` and so on."""
    makers: dict[str, Maker] = {}
    for path in paths:
        OnnxEncoder(path)  # refuse a bad file now, not after minutes of work
        name, namesakes = f"onnx_{path.stem}", 1
        while name in makers:
            namesakes += 1
            name = f"onnx_{path.stem}_{namesakes}"
        makers[name] = partial(OnnxEncoder, path)
    return makers
