import json
import os
import subprocess
import sys
from pathlib import Path
from random import Random

import numpy as np
import pytest
import soundfile

from edge_daemon.bundled import MODEL, SYNTHETIC_VOICES
from edge_daemon.ear.counter import Counter, one_thread_session
from edge_daemon.ear.features import FeatureExtractor, FrontEnd
from edge_daemon.ear.in_memory import InMemorySource
from edge_daemon.ear.listener import Listener
from edge_daemon.ear.memory import Vault
from edge_daemon.ear.shredder import Shredder, Shreds, Steps
from edge_daemon.errors import UsageError
from edge_daemon.protocol.count import Count
from tests.rig.memory import changeable_memory, where_found
from tests.rig.parts import need_modules, room

FORMAT_1 = Path(__file__).with_name("counter-format-1.onnx")
FORMAT_2 = Path(__file__).with_name("counter-format-2.onnx")
COUNT_AND_WAIT = """
import pathlib, sys, numpy
from edge_daemon.ear.counter import Counter, one_thread_session
from edge_daemon.ear.features import Features
from edge_daemon.ear.hardening import overwrite_freed_memory
overwrite_freed_memory()
counter = Counter(pathlib.Path(sys.argv[1]))
if sys.argv[3] == "False":
    counter.scrub = lambda _: None
saved = {path.stem: numpy.load(path, "r") for path in pathlib.Path(sys.argv[2]).glob("*.npy")}
counter(Features(saved["spectra"], saved["levels"], 0, False, saved.get("bands")))
print(flush=True)
sys.stdin.read()
"""


def shredded(samples, **steps):
    shredder, random = Shredder(16_000, Vault(), Steps(**steps)), Random(0)
    for block in samples[: 28 * 2560].reshape(7, -1):
        shredder.add(block, random)
    return shredder.take()


def test_the_order_of_shreds_does_not_matter(counter):
    shreds, extract = shredded(room(3)), counter.extractor(Vault())
    backwards = Shreds(shreds.spectra[::-1].copy())
    first, second = (counter(extract(order)).posterior for order in (shreds, backwards))
    assert first == pytest.approx(second, abs=0.01)


def plain_magnitudes(frames, size, step):
    """Of half-overlapping pieces of `size` samples, low-passed and taken at every `step`th."""
    spectra = np.fft.rfft(frames)
    if step > 1:
        highest = spectra.shape[1] // step
        spectra[:, highest + 1 :] = 0
        spectra[:, highest] /= 2  # the bin at half the new rate is its own mirror image
    waves, taper = np.fft.irfft(spectra), np.hanning(size)
    pieces = [waves[:, start : start + size] * taper for start in range(0, 2049 - size, size // 2)]
    scale = step / np.linalg.norm(taper)
    return [scale * np.abs(np.fft.rfft(piece[:, ::step]))[:, :128] for piece in pieces]


@pytest.mark.parametrize(("decimated", "steps"), [(False, (1, 1, 1)), (True, (2, 4, 8))])
def test_features_agree_with_plain_spectra_of_the_shreds(decimated, steps):
    shreds = shredded(room(2))
    frames = np.fft.irfft(shreds.spectra.astype(complex))
    frames /= np.sqrt(np.mean(frames**2, axis=1, keepdims=True))
    plain = [
        magnitudes
        for size, step in zip((512, 1024, 2048), steps, strict=True)
        for magnitudes in plain_magnitudes(frames, size, step)
    ]
    features = FeatureExtractor(Vault(), FrontEnd(decimated=decimated))(shreds)
    assert np.allclose(features.spectra, np.log(np.stack(plain, axis=1) + 0.1), atol=1e-3)


@pytest.mark.parametrize(
    ("voices", "talkers", "confidence", "level_db"),
    [(1, 1, 0.998, -18.49), (2, 2, 0.982, -16.89), (3, 3, 0.958, -16.14)],
)
def test_a_model_of_format_1_counts_as_it_did_in_release_0_2(voices, talkers, confidence, level_db):
    samples = sum(soundfile.read(v, 80_000, dtype="float32")[0] for v in SYNTHETIC_VOICES[:voices])
    counter = Counter(FORMAT_1)
    extract = counter.extractor(Vault())
    count, rippled = (counter(extract(shredded(samples, ripple=on))) for on in (False, True))
    assert counter.model_format == 1
    assert count.talkers == rippled.talkers == talkers
    assert (count.confidence, count.level_db) == pytest.approx((confidence, level_db), abs=0.01)


@pytest.mark.parametrize(
    ("voices", "talkers", "confidence", "level_db"),
    [(1, 1, 0.965, -18.49), (2, 2, 0.978, -16.89), (3, 3, 0.937, -16.14)],
)
def test_a_model_of_format_2_counts_as_it_did_in_release_0_3(voices, talkers, confidence, level_db):
    samples = sum(soundfile.read(v, 80_000, dtype="float32")[0] for v in SYNTHETIC_VOICES[:voices])
    counter = Counter(FORMAT_2)
    count = counter(counter.extractor(Vault())(shredded(samples)))
    assert (counter.model_format, count.talkers, count.somebody) == (2, talkers, None)
    assert (count.confidence, count.level_db) == pytest.approx((confidence, level_db), abs=0.01)


@pytest.mark.parametrize(
    ("model", "scrubbed"), [(MODEL, True), (MODEL, False), (FORMAT_1, True), (FORMAT_2, True)]
)
def test_no_layers_output_stays_in_memory(tmp_path, model, scrubbed):
    need_modules("onnx")
    import onnx

    graph = onnx.load(model)
    names = [name for node in graph.graph.node for name in node.output]
    graph.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    counter = Counter(model)
    inputs = counter.inputs(counter.extractor(Vault())(shredded(room(2))))
    for name, batch in inputs.items():
        np.save(tmp_path / name, batch[0])
    session = one_thread_session(graph.SerializeToString())
    tensors = session.run(names, inputs)
    secret = b"".join(t.tobytes() for t in tensors if t.nbytes >= 256 and t.nbytes % 4 == 0)
    with subprocess.Popen(
        [sys.executable, "-c", COUNT_AND_WAIT, model, tmp_path, str(scrubbed)],
        env=os.environ | {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as child:
        assert child.stdout.readline()
        regions = list(changeable_memory(child.pid, but=".npy"))
    runs = [
        secret[4 * at : 4 * at + 16] for at in where_found(regions, np.frombuffer(secret, np.uint8))
    ]
    # Runs that are mostly zeros, as in sparse int8 layers, turn up in any process by chance.
    assert any(run.count(0) < 10 for run in runs) != scrubbed


READ_AS_THREE = pytest.mark.xfail(strict=True, reason="the model reads these two talkers as three")


@pytest.mark.parametrize(
    ("talkers", "below_hz"),
    [
        *((talkers, below_hz) for talkers in (0, 1) for below_hz in (30, 60, 90)),
        (2, 30),
        (2, 60),
        pytest.param(2, 90, marks=READ_AS_THREE),
    ],
)
def test_rumble_far_louder_than_talk_leaves_the_count_as_it_is(counter, talkers, below_hz):
    listener, hz = Listener(counter), np.fft.rfftfreq(80_000, 1 / 16_000)
    counted = []
    for seed in range(5):
        noise = np.fft.rfft(np.random.default_rng(seed).normal(size=80_000))
        rumble = np.fft.irfft(noise / (1 + (hz / below_hz) ** 2))
        # 20 dB above one voice.
        samples = (room(talkers, seed=seed) + 0.4 * rumble / rumble.std()).astype(np.float32) / 4
        counted.append(listener.count(InMemorySource(samples, 16_000), 5, Random(seed)).talkers)
    assert [count > 0 for count in counted] == [talkers > 0] * 5
    assert np.median(counted) == talkers


def test_a_rooms_steady_tone_is_never_taken_for_a_far_crowd(counter):
    listener = Listener(counter)
    tones = [InMemorySource(room(0, seed=seed), 16_000) for seed in range(20)]
    assert {listener.count(tone, 5, Random(0)).talkers for tone in tones} == {0}


def test_the_count_is_the_posteriors_median():
    count = Count(np.array([0.4, 0.05, 0.25, 0.3, *[0] * 7]), 0)
    assert (count.talkers, count.confidence) == (2, 0.25)


def test_the_shipped_model_is_small_and_its_large_layers_are_int8():
    need_modules("onnx")
    import onnx

    weights = map(onnx.numpy_helper.to_array, onnx.load(MODEL).graph.initializer)
    assert {array.dtype.name for array in weights if array.size > 30_000} == {"int8"}
    assert MODEL.stat().st_size <= 1_000_000


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"gap_samples": 512', b'"gap_samples": 256', "gap_samples is 256, not 512"),
        (b'"format": 3', b'"format": 4', "of format 4"),
        (b'"bins": 128', b'"bins": 192', r"spectra of \[11, 192\]"),
        (b"[512, 1024,", b"[512, 1000,", "analysis of 1000 samples"),
        (b'"bins"', b'"bits"', "another front end"),
        (b'"front_end"', b'"frontward"', "no hushcount metadata"),
        (MODEL.read_bytes()[:50], json.dumps("text").encode(), "not an ONNX model"),
        (b"logits", b"scores", "loads, but can't count"),
        (b"levels", b"volume", "loads, but can't count"),
    ],
    ids=[
        *("front end", "format", "bins", "analysis", "unknown size", "metadata", "not onnx"),
        *("output", "input"),
    ],
)
def test_a_model_that_does_not_match_is_refused_with_the_reason(tmp_path, old, new, message):
    (path := tmp_path / "other.onnx").write_bytes(MODEL.read_bytes().replace(old, new))
    with pytest.raises(UsageError, match=message):
        Counter(path)


def test_importing_the_package_turns_telemetry_off():
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
