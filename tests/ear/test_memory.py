"""Play a marked signal, then search each of the service's processes for what became of it."""

import re
import time
from pathlib import Path

import numpy as np
import pytest

from edge_daemon.bundled import MODEL
from edge_daemon.ear.features import FrontEnd
from tests.rig.ears import family
from tests.rig.memory import changeable_memory, runs_found
from tests.rig.parts import need_modules, need_root
from tests.rig.sensor import patched
from tests.rig.waiting import wait_for

RATE = 16_000  # what the ear asks of the sound server, so the samples arrive unchanged
MARK = np.random.default_rng(0).integers(-9000, 9000, 30 * RATE, np.int16)
STEREO = np.column_stack([MARK, MARK])
SHOWN_BYTES = 2**20

# Shreds are random, and a sealed ear writes no file. So it is made to copy them, straight from
# its buffers, into files that were mapped before it was forked. The search leaves those out.
SHOW = f"""
import mmap, os, numpy
from edge_daemon.ear.features import FeatureExtractor
from edge_daemon.ear.listener import Listener
# Pages that went back to the system could not be searched.
Listener.rest = lambda _: None
def mapped(name):
    with open(name, "w+b") as file:
        file.truncate({SHOWN_BYTES})
        return numpy.frombuffer(mmap.mmap(file.fileno(), 0), numpy.float32)
shown = [mapped(f"{{name}}.shown") for name in ("shreds", "spectra", "levels", "bands")]
extract = FeatureExtractor.__call__
def show(self, shreds):
    features = extract(self, shreds)
    arrays = shreds.spectra.view("f4"), features.spectra, features.levels, features.bands
    for file, array in zip(shown, arrays):
        file[: array.size] = array.reshape(-1)
    return features
FeatureExtractor.__call__ = show
"""
NO_WIPING = """
import sys
from edge_daemon.ear import counter, memory, process
for name, module in list(sys.modules.items()):
    if name.startswith("edge_daemon.ear.") and hasattr(module, "wiper"):
        module.wiper = lambda *_: lambda: None
memory.Vault.wipe = process.overwrite_freed_memory = counter.Counter.scrub = lambda *_: None
# Later layers would reuse these tensors' memory, so it is kept for them as outputs.
import onnx
session = counter.one_thread_session
def keeping(graph, arena):
    model = onnx.load_from_string(graph)
    rounding = next(node for node in model.graph.node if node.op_type == "QuantizeLinear")
    names = [rounding.output[0], "embeddings", "pooled"]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return session(model.SerializeToString(), True)
counter.one_thread_session = keeping
"""


def inside_the_network(spectra, levels, bands):
    """The features as the runtime rounds them, each frame's embedding, and the pooled vector."""
    import onnx

    from edge_daemon.ear.counter import one_thread_session

    model = onnx.load(MODEL)
    rounding = next(node for node in model.graph.node if node.op_type == "QuantizeLinear")
    names = [rounding.output[0], "embeddings", "pooled"]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    inputs = {"spectra": spectra[None], "levels": levels[None], "echo": np.zeros(1, np.float32)}
    inputs["bands"] = bands.reshape(1, 4, 12)
    tensors = one_thread_session(model.SerializeToString()).run(names, inputs)
    return dict(zip(("int8 features", "embeddings", "pooled vector"), tensors, strict=True))


def traces(process, secrets):
    regions = list(changeable_memory(process.pid, but=".shown"))
    return {name for name, secret in secrets.items() if runs_found(regions, secret)}


@pytest.mark.parametrize("microphone", [RATE], indirect=True)
@pytest.mark.parametrize("wiping", [True, False])
def test_nothing_heard_stays_in_an_ear_or_ever_reaches_another_process(
    microphone, broker, start_sensor, tmp_path, wiping
):
    need_root("to read a non-dumpable process")
    need_modules("onnx")
    heard = broker.subscribe()
    microphone.play(STEREO, RATE)
    program = patched(SHOW if wiping else SHOW + NO_WIPING)
    options = {"env": microphone.env, "program": program, "cwd": tmp_path}
    sensor = start_sensor(window_s=5, interval_s=200, options=options)
    heard.wait_count("state", 1, 90)
    *others, ear = family(sensor)

    shreds, spectra, levels, bands = (
        np.fromfile(tmp_path / f"{name}.shown", np.float32)
        for name in ("shreds", "spectra", "levels", "bands")
    )
    spectra = np.trim_zeros(spectra).reshape(31, -1, FrontEnd().bins)
    secrets = {
        "input": STEREO / np.float32(2**15),
        "one channel": MARK / np.float32(2**15),
        "shreds": shreds,
        "features": spectra,
        "band levels": bands[:48],
        **inside_the_network(spectra, levels[:31], bands[:48]),
    }
    assert traces(ear, secrets) == (set() if wiping else set(secrets))
    assert not wiping or not traces(ear, {"integer input": STEREO})
    assert [traces(process, secrets) for process in others] == [set(), set()]
    locked_kb = re.search(r"VmLck:\s*(\d+)", Path(f"/proc/{ear.pid}/status").read_text())[1]
    assert int(locked_kb) > 1000


@pytest.mark.parametrize("microphone", [RATE], indirect=True)
def test_during_a_window_only_the_ear_holds_sound(microphone, broker, start_sensor):
    need_root("to read a non-dumpable process")
    heard = broker.subscribe()
    microphone.play(STEREO, RATE)
    sensor = start_sensor(window_s=5, interval_s=5, options={"env": microphone.env})
    heard.wait_count("state", 1)
    time.sleep(2)
    wait_for(microphone.is_open)
    processes = family(sensor)
    for process in processes:
        process.suspend()
    forms = {
        "integers": STEREO,
        "floats": STEREO / np.float32(2**15),
        "mono": MARK / np.float32(2**15),
    }
    assert [bool(traces(process, forms)) for process in processes] == [False, False, True]
