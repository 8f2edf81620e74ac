"""The ONNX network: features in; out, the count and whether anybody is in the room."""

import ctypes
import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from edge_daemon.array_types import Floats
from edge_daemon.bundled import MODEL
from edge_daemon.ear import shredder
from edge_daemon.ear.features import FeatureExtractor, Features, FrontEnd
from edge_daemon.ear.memory import Vault
from edge_daemon.errors import UsageError
from edge_daemon.host.libc import libc
from edge_daemon.limits import MAX_TALKERS, MAX_WINDOW_S
from edge_daemon.protocol.count import ConfusionTables, Count, rounded_probability

MODEL_FORMAT = 3
METADATA_KEY = "hushcount"
MAX_MODEL_BYTES = 50_000_000
# The output of a graph's last step, which overwrites the runtime's int8 scratch memory.
WIPED = "wiped"
# The logit that somebody is in the room. Models before format 3 have no such output.
SOMEBODY = "somebody"
# A model chooses its `FrontEnd`, but never how audio is shredded.
_SHREDDING = {
    "rate_hz": shredder.RATE,
    "frame_samples": shredder.FRAME,
    "gap_samples": shredder.GAP,
    "envelope_hz": shredder.ENVELOPE_HZ,
    "level_band_hz": list(shredder.LEVEL_BAND_HZ),
}
# A window whose shreds are this close in level is a room's tone or a far crowd. The counter can't
# always tell which, so there the presence network's odds of nobody weigh on the odds of no talk.
_FLAT_DB = 4
_RETRAIN = "Remove the `model` setting to use the shipped one, or train it again."


class _Zeros(ctypes.Structure):
    """Passed by value, this overwrites the stack, where float products keep their operands."""

    _fields_ = (("bytes", ctypes.c_char * 100_000),)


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
            self._session = one_thread_session(graph, arena=False)
        except Exception:  # onnxruntime's errors share no narrower base
            raise UsageError(f"{path} is not an ONNX model that can be run. {_RETRAIN}") from None
        self.size_kb = round(len(graph) / 1024)
        self.name = f"{path.stem}-{hashlib.sha256(graph).hexdigest()[:8]}"
        self.model_format, self._front_end, self.confusion = _read_metadata(path, self._session)
        outputs = [output.name for output in self._session.get_outputs()]
        self._wipes_itself = WIPED in outputs
        self._outputs = ["logits", SOMEBODY] if SOMEBODY in outputs else ["logits"]
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._zeros = _Zeros()
        try:
            self(self.extractor(Vault())(shredder.silent_shreds(MAX_WINDOW_S)))
        except Exception as error:
            raise UsageError(
                f"The model {path} loads, but can't count a window: {error}. {_RETRAIN}"
            ) from None

    def extractor(self, vault: Vault) -> FeatureExtractor:
        return FeatureExtractor(vault, self._front_end)

    def inputs(self, features: Features) -> dict[str, Floats]:
        """Those that this graph takes, as a batch of one."""
        return {name: np.asarray(getattr(features, name), "f4")[None] for name in self._inputs}

    def __call__(self, features: Features) -> Count:
        """Leaves nothing of the window in memory, in a process that overwrites what it frees."""
        inputs, wiped = self.inputs(features), False
        try:
            (logits,), *presence = self._session.run(self._outputs, inputs)
            wiped = self._wipes_itself
        finally:
            self.scrub({} if wiped else inputs)
        odds = np.exp(logits - logits.max(), dtype=float)
        somebody = rounded_probability(presence[0].item()) if presence else None
        spread_db = -features.levels.min() * self._front_end.level_range_db
        if somebody is not None:
            odds[0] *= max((1 - somebody) / somebody, 1) if spread_db < _FLAT_DB else 1
        return Count(odds / odds.sum(), features.level_db, somebody=somebody)

    def scrub(self, unwiped: dict[str, Any]) -> None:
        """Overwrite the scratch memory that the runtime never frees."""
        if unwiped:
            self._session.run(None, {name: np.zeros_like(like) for name, like in unwiped.items()})
        libc.getpid(self._zeros)


def float_path(int8_path: Path) -> Path:
    """Where training puts the same weights in float."""
    return int8_path.with_suffix(".float.onnx")


def one_thread_session(graph: bytes, arena: bool = True) -> onnxruntime.InferenceSession:
    """Without an arena, each run frees its activations."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_cpu_mem_arena = arena
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    # It would keep the file's bytes, only to start again on another provider.
    session.disable_fallback()
    session._model_bytes = None
    return session


def metadata(front_end: FrontEnd, confusion: ConfusionTables) -> dict[str, str]:
    tables = {name: table.round(5).tolist() for name, table in vars(confusion).items()}
    about = {"format": MODEL_FORMAT, "front_end": _SHREDDING | asdict(front_end), "habits": tables}
    return {METADATA_KEY: json.dumps(about)}


def _read_metadata(
    path: Path, session: onnxruntime.InferenceSession
) -> tuple[int, FrontEnd, ConfusionTables]:
    try:
        about = json.loads(session.get_modelmeta().custom_metadata_map[METADATA_KEY])
        model_format, sizes = about["format"], {"decimated": False, **about["front_end"]}
        shape = MAX_TALKERS + 1, MAX_TALKERS + 1
        tables = {name: np.array(v, float).reshape(shape) for name, v in about["habits"].items()}
        confusion = ConfusionTables(**tables)
    except (AttributeError, LookupError, TypeError, ValueError):
        raise UsageError(f"The model {path} has no hushcount metadata. {_RETRAIN}") from None
    if model_format not in range(1, MODEL_FORMAT + 1):
        raise UsageError(
            f"The model {path} is of format {model_format}, and this version reads up to "
            f"{MODEL_FORMAT}. {_RETRAIN}"
        )
    try:
        for key, ours in _SHREDDING.items():
            if (theirs := sizes.pop(key, None)) != ours:
                raise ValueError(f"{key} is {theirs}, not {ours}")
        front_end = FrontEnd(**sizes)
        made, taken = [sum(front_end.hops), front_end.bins], session.get_inputs()[0].shape[2:]
        if made != taken:
            raise ValueError(f"its sizes make spectra of {made}, but its graph takes {taken}")
    except (LookupError, TypeError, ValueError) as error:
        raise UsageError(
            f"The model {path} was trained for another front end: {error}. {_RETRAIN}"
        ) from None
    return model_format, front_end, confusion
