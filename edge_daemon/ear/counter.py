"""The ONNX network: features in, a posterior over the count out."""

import hashlib
import json
from pathlib import Path

import numpy as np
import onnxruntime

from edge_daemon.bundled import MODEL
from edge_daemon.count import Count, Habits
from edge_daemon.ear.features import BINS, CHANNELS, FRONT_END, FeatureExtractor, Features
from edge_daemon.ear.memory import Vault
from edge_daemon.ear.shredder import MAX_FRAMES
from edge_daemon.errors import UsageError
from edge_daemon.limits import MAX_TALKERS

MODEL_FORMAT = 1
METADATA_KEY = "hushcount"
MAX_MODEL_BYTES = 50_000_000
_RETRAIN = "Remove the `model` setting to use the shipped one, or train it again."


class Counter:
    def __init__(self, path: Path | None = None) -> None:
        path = path or MODEL
        try:
            with path.open("rb") as file:
                graph = file.read(min(path.stat().st_size, MAX_MODEL_BYTES + 1))
        except OSError as error:
            raise UsageError(f"Can't read the model {path}: {error.strerror}. {_RETRAIN}") from None
        if len(graph) > MAX_MODEL_BYTES:
            raise UsageError(f"The model {path} is over 50 MB. {_RETRAIN}")
        try:
            self._session = one_thread_session(graph)
        except Exception:  # onnxruntime's errors share no narrower base
            raise UsageError(f"{path} is not an ONNX model that can be run. {_RETRAIN}") from None
        self.size_kb = round(len(graph) / 1024)
        self.name = f"{path.stem}-{hashlib.sha256(graph).hexdigest()[:8]}"
        self.habits = _checked_habits(path, self._session.get_modelmeta().custom_metadata_map)
        self._blank = Features(
            np.zeros((MAX_FRAMES, CHANNELS, BINS), np.float32), np.zeros(MAX_FRAMES, np.float32), 0
        )

    def extractor(self, vault: Vault) -> FeatureExtractor:
        return FeatureExtractor(vault)

    def __call__(self, features: Features) -> Count:
        """Leaves nothing of the window in the runtime's memory."""
        try:
            return self._infer(features)
        finally:
            self.scrub(len(features.levels))

    def _infer(self, features: Features) -> Count:
        inputs = {"spectra": features.spectra[None], "levels": features.levels[None]}
        logits = self._session.run(["logits"], inputs)[0][0].astype(float)
        odds = np.exp(logits - logits.max())
        return Count(odds / odds.sum(), features.level_db)

    def scrub(self, frames: int) -> None:
        """Overwrite the runtime's scratch memory, which holds the last window's activations."""
        self._infer(Features(self._blank.spectra[:frames], self._blank.levels[:frames], 0))


def float_path(int8_path: Path) -> Path:
    """Where training puts the same weights in float."""
    return int8_path.with_suffix(".float.onnx")


def one_thread_session(graph: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def _checked_habits(path: Path, metadata: dict[str, str]) -> Habits:
    try:
        about = json.loads(metadata[METADATA_KEY])
        theirs = {"format": about["format"], **about["front_end"]}
        shape = MAX_TALKERS + 1, MAX_TALKERS + 1
        habits = Habits(
            **{k: np.array(v, float).reshape(shape) for k, v in about["habits"].items()}
        )
    except (AttributeError, LookupError, TypeError, ValueError):
        raise UsageError(f"The model {path} has no hushcount metadata. {_RETRAIN}") from None
    ours = {"format": MODEL_FORMAT, **FRONT_END}
    differences = [
        f"{key} is {theirs.get(key)}, not {ours.get(key)}"
        for key in ours | theirs
        if ours.get(key) != theirs.get(key)
    ]
    if differences:
        raise UsageError(
            f"The model {path} was trained for another front end: {'; '.join(differences)}. "
            f"{_RETRAIN}"
        )
    return habits
