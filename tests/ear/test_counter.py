import json
import os
from random import Random

import numpy as np
import pytest

from edge_daemon.bundled import MODEL
from edge_daemon.count import Count
from edge_daemon.demo.held import HeldAudio
from edge_daemon.ear.counter import Counter
from edge_daemon.ear.features import FeatureExtractor
from edge_daemon.ear.listener import Listener
from edge_daemon.ear.memory import Vault
from edge_daemon.ear.shredder import Shredder, Shreds
from edge_daemon.errors import UsageError
from tests.rig.parts import need_modules, room


def test_the_order_of_shreds_does_not_matter(counter):
    vault = Vault()
    shredder, extract = Shredder(16_000, vault), FeatureExtractor(vault)
    for block in room(3)[: 28 * 2560].reshape(7, -1):
        shredder.add(block, Random(0))
    frames = shredder.take().frames
    posteriors = [
        counter(extract(Shreds(order))).posterior for order in (frames, frames[::-1].copy())
    ]
    assert posteriors[0] == pytest.approx(posteriors[1], abs=0.01)


@pytest.mark.parametrize("talkers", [0, 1, 2])
@pytest.mark.parametrize("below_hz", [30, 60, 90])
def test_rumble_far_louder_than_talk_neither_hides_it_nor_passes_for_it(counter, talkers, below_hz):
    listener, hz = Listener(counter), np.fft.rfftfreq(80_000, 1 / 16_000)
    counted = []
    for seed in range(5):
        noise = np.fft.rfft(np.random.default_rng(seed).normal(size=80_000))
        rumble = np.fft.irfft(noise / (1 + (hz / below_hz) ** 2))
        # 20 dB above one voice.
        samples = (room(talkers, seed=seed) + 0.4 * rumble / rumble.std()).astype(np.float32) / 4
        counted.append(listener.count(HeldAudio(samples, 16_000), 5, Random(seed)).talkers)
    assert [count > 0 for count in counted] == [talkers > 0] * 5


def test_the_count_is_the_posteriors_median():
    count = Count(np.array([0.4, 0.05, 0.25, 0.3, *[0] * 7]), 0)
    assert (count.talkers, count.confidence) == (2, 0.25)


def test_the_shipped_model_is_small_and_every_convolution_is_int8():
    need_modules("onnx")
    import onnx

    operators = {node.op_type for node in onnx.load(MODEL).graph.node}
    assert "QLinearConv" in operators
    assert not operators & {"Conv", "DynamicQuantizeLinear"}
    assert MODEL.stat().st_size <= 1_000_000


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"gap_samples": 512', b'"gap_samples": 256', "gap_samples is 256, not 512"),
        (b'"format": 1', b'"format": 2', "format is 2, not 1"),
        (b'"front_end"', b'"frontward"', "no hushcount metadata"),
        (MODEL.read_bytes()[:50], json.dumps("text").encode(), "not an ONNX model"),
    ],
    ids=["front end", "format", "metadata", "not onnx"],
)
def test_a_model_that_does_not_match_is_refused_with_the_reason(tmp_path, old, new, message):
    (path := tmp_path / "other.onnx").write_bytes(MODEL.read_bytes().replace(old, new))
    with pytest.raises(UsageError, match=message):
        Counter(path)


def test_importing_the_package_turns_telemetry_off():
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
