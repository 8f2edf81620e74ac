"""Play a marked signal, then search the daemon's memory between two windows."""

import re
from pathlib import Path

import numpy as np
import pytest

from tests.rig.memory import changeable_memory, runs_found
from tests.rig.parts import need_modules, need_root
from tests.rig.sensor import patched

RATE = 44_100  # what PortAudio asks of the sound server, so the samples arrive unchanged

# Shreds are random, so the daemon is made to show them: straight from its buffers, with no copy.
SHOW = """
from edge_daemon.ear.features import FeatureExtractor
extract = FeatureExtractor.__call__
def show(self, shreds):
    features = extract(self, shreds)
    open("shreds", "wb", 0).write(shreds.frames)
    open("features", "wb", 0).write(features.spectra)
    return features
FeatureExtractor.__call__ = show
"""
NO_WIPING = """
from edge_daemon.ear import intake
from edge_daemon.ear.counter import Counter
from edge_daemon.ear import hardening
from edge_daemon.ear import memory
from edge_daemon.ear import shredder
intake.wipe = shredder.wipe = memory.wipe = lambda *_: None
hardening.overwrite_freed_memory = Counter.scrub = lambda *_: None
"""


def as_the_runtime_holds_them(features):
    import onnx

    from edge_daemon.bundled import MODEL

    graph = onnx.load(MODEL).graph
    values = {t.name: onnx.numpy_helper.to_array(t) for t in graph.initializer}
    first = next(node for node in graph.node if node.op_type == "QLinearConv")
    steps = np.round(features / values[first.input[1]]) + values[first.input[2]]
    return steps.clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("microphone", [RATE], indirect=True)
@pytest.mark.parametrize("wiping", [True, False])
def test_nothing_heard_stays_in_memory(microphone, broker, start_sensor, tmp_path, wiping):
    need_root("to read a non-dumpable process")
    need_modules("onnx")
    mark = np.random.default_rng(0).integers(-9000, 9000, 30 * RATE, np.int16)
    stereo = np.column_stack([mark, mark])
    heard = broker.subscribe()
    microphone.play(stereo, RATE)
    program = patched(SHOW if wiping else SHOW + NO_WIPING)
    sensor = start_sensor(
        window_s=5,
        interval_s=200,
        options={"env": microphone.env, "program": program, "cwd": tmp_path},
    )
    heard.wait_count("state", 1)
    regions = list(changeable_memory(sensor.pid))

    features = np.fromfile(tmp_path / "features", np.float32)
    quantized = as_the_runtime_holds_them(features)
    found = {
        "input": sum(runs_found(regions, s) for s in (stereo, stereo / np.float32(2**15))),
        "mixed input": runs_found(regions, mark / np.float32(2**15)),
        "shreds": runs_found(regions, np.fromfile(tmp_path / "shreds", np.float32)),
        "features": runs_found(regions, features),
        "int8 features": runs_found(regions, quantized)
        + runs_found(regions, quantized.reshape(-1, 11, 192).transpose(0, 2, 1)),
    }
    assert {name: count > 0 for name, count in found.items()} == dict.fromkeys(found, not wiping), (
        found
    )
    locked_kb = re.search(r"VmLck:\s*(\d+)", Path(f"/proc/{sensor.pid}/status").read_text())[1]
    assert int(locked_kb) > 2000
