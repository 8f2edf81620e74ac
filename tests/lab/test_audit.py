import json
from random import Random

import numpy as np
import pytest
import soundfile

pytest.importorskip("transformers")

import onnx
from scipy.stats import norm

from edge_daemon.ear.shredder import Steps
from edge_daemon.lab.audit import detection, rejoining, unflattening
from edge_daemon.lab.audit.insides import OpenedCounter
from edge_daemon.lab.audit.material import AuditMaterial, stolen
from edge_daemon.lab.audit.plan import SIZES
from edge_daemon.lab.audit.recognisers import match_error_rate
from edge_daemon.lab.audit.trials import Speakers
from edge_daemon.lab.audit.verifiers import VERIFIERS
from edge_daemon.lab.audit.voices import Attackers, VoiceAttack
from edge_daemon.lab.corpus import Corpus
from edge_daemon.lab.shredding import shred_whole
from tests.rig.parts import room
from tests.rig.sensor import hushcount


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_match_error_rate_counts_insertions_and_ignores_case_and_punctuation():
    assert match_error_rate(["IT'S A DOG"], ["It's a dog."]) == 0
    assert match_error_rate(["a b c"], ["a x c d"]) == 0.5
    assert match_error_rate(["a b"], [""]) == 1


def test_detection_metrics_on_gaussians_with_known_answers():
    grid = norm.ppf(np.linspace(1e-5, 1 - 1e-5, 50_000))
    targets, impostors = 3 * grid + 4.5, 3 * grid - 4.5  # true log-likelihood ratios, d' = 3
    bayes = norm.cdf((np.log(19) - 4.5) / 3) + 19 * norm.sf((np.log(19) + 4.5) / 3)
    assert detection.equal_error_rate(targets, impostors) == pytest.approx(norm.cdf(-1.5), abs=1e-3)
    assert detection.minimum_cost(targets, impostors) == pytest.approx(bayes, abs=2e-3)
    assert detection.actual_cost(targets, impostors) == pytest.approx(bayes, abs=2e-3)
    assert detection.actual_cost(targets - 99, impostors - 99) == 1
    assert detection.equal_error_rate(np.zeros(9), np.zeros(9)) == 0.5


def test_fusion_recovers_the_true_likelihood_ratio(rng):
    is_target = np.arange(40_000) < 8000
    scores = rng.normal(size=(40_000, 2)) + is_target[:, None] * [2, 0]
    fitted = detection.Calibration.fit(scores, is_target)
    assert [*fitted.weights, fitted.offset] == pytest.approx([2, 0, -2], abs=0.1)


@pytest.mark.parametrize(
    ("condition", "least", "most"), [("shuffled", 0.5, 1), ("paper", 0.5, 1), ("default", 0, 0.2)]
)
def test_seams_undo_the_papers_shredding_but_not_ours(condition, least, most):
    speech = room(1)
    shreds = stolen(speech, condition, Random(0))
    truth = rejoining.true_pieces(shreds, rejoining.in_order(speech, condition))
    order = rejoining.chain(rejoining.seam_scores(shreds), may_reverse=condition != "shuffled")
    assert sorted(piece // 2 for piece in order) == list(range(len(shreds)))
    assert least <= rejoining.joins_restored(order, truth) <= most


def likeness_to_the_clear_frames(undo, ripple=True, seed=0):
    """The median correlation, away from the faded ends."""
    speech = room(1, seed=seed)
    clear = speech[: 31 * 2560].reshape(31, -1)[:, 128:1920]
    undone = undo(
        shred_whole(speech, Steps(shuffle=False, reverse=False, ripple=ripple), Random(seed))
    )[:, 128:1920]
    return np.median([np.corrcoef(pair)[0, 1] for pair in zip(clear, undone, strict=True)])


def test_flattening_can_be_solved_exactly_but_for_its_ripple():
    assert likeness_to_the_clear_frames(unflattening.unflattened) < 0.8
    assert likeness_to_the_clear_frames(unflattening.unflattened, ripple=False) > 0.9999


def test_damped_unflattening_comes_nearer_to_the_clear_frames_despite_the_ripple():
    damped, flat = (
        np.mean([likeness_to_the_clear_frames(undo, seed=seed) for seed in range(4)])
        for undo in (unflattening.partly_unflattened, np.asarray)
    )
    # One window gains between 0.05 and 0.13, by the ripple that it draws.
    assert damped > flat + 0.05


def test_silent_shreds_stay_silent_when_unflattened():
    for undo in (unflattening.unflattened, unflattening.partly_unflattened):
        assert not undo(np.zeros((2, 2048), np.float32)).any()


def test_no_test_repeats_enrolment_audio_and_every_voice_in_a_mix_is_a_target(rng):
    speakers = Speakers([np.repeat(np.float32([1, -1]), 100_000)] * 5)
    tests = speakers.tests(rng, each=2, talkers=3)
    assert min(audio.min() for audio in speakers.enrolments()) > 0
    assert max(audio.max() for audio in tests.audio) < 0
    assert tests.present.sum(axis=0).tolist() == [3] * 10


def test_adding_a_verifier_moves_no_others_figures(small_corpus):
    material = AuditMaterial(Corpus(small_corpus), 8, 4)

    def scores_of_xvector(*names):
        attackers = Attackers({name: VERIFIERS[name] for name in names})
        attack = VoiceAttack(attackers, material, SIZES["tiny"], 0, "default")
        attack.attack()
        return [f for f in attack.evidence.findings if f.attack == "xvector"]

    alone = scores_of_xvector("xvector")
    assert len({finding.value for finding in alone}) > 5
    assert scores_of_xvector("sincnet_xvector", "xvector") == alone


def test_the_counters_insides_hold_no_trace_of_the_order(rng):
    counter, frames = OpenedCounter(None), rejoining.in_order(room(2), "default")
    order = rng.permutation(len(frames))
    ordered, shuffled, other = map(counter, (frames, frames[order], frames[:, ::-1].copy()))
    for tensor, places in (("pooled", slice(None)), ("embeddings", order)):
        was = getattr(ordered, tensor)
        by_order = np.linalg.norm(getattr(shuffled, tensor) - was[places])
        assert by_order < 0.1 * np.linalg.norm(getattr(other, tensor) - was)


def test_listen_writes_shreds_and_overwrites_nothing(tmp_path):
    soundfile.write(source := tmp_path / "in.wav", room(1, 7, 48_000), 48_000)
    assert hushcount("audit", "--listen", source, out := tmp_path / "out.wav").returncode == 0
    assert soundfile.info(out).frames == (31 + 12) * 2048
    assert hushcount("audit", "--listen", source, source).returncode == 2
    assert soundfile.info(source).duration == 7


def test_a_tiny_audit_runs_every_attack(small_corpus, tmp_path):
    averager = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        averager (float[1, T, 80] bands) => (float[1, 1, 80] voice) {
            voice = ReduceL2 <axes = [1]> (bands)
        }""")
    words = ["audit", "--tiny", "--json", "--corpus", small_corpus]
    for folder in ("first", "second"):
        (tmp_path / folder).mkdir()
        onnx.save(averager, tmp_path / folder / "mine.onnx")
        words += ["--encoder", tmp_path / folder / "mine.onnx"]
    result = hushcount(*words, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert all(
        list(line)[:6] == ["attack", "condition", "talkers", "order_given", "metric", "value"]
        for line in lines
    )
    assert {line["condition"] for line in lines} == {
        *("clear", "shuffled", "paper", "default", "unprotected")
    }
    assert {line["attack"] for line in lines} >= {
        *("whisper+as_is", "wav2vec2+seams", "whisper+learned", "whisper+true_order+restorer"),
        *("gmm_ubm_ztnorm", "jfa", "ivector", "xvector", "resemblyzer", "onnx_mine", "fusion"),
        *("rawnet2", "sincnet_xvector", "resnet34_meta", "xvector_wpe_fusion", "onnx_mine_2"),
        *("frame_embeddings", "pooled_vector", "ear_record", "published_counts"),
        *("wav2vec2+embeddings+learned", "resource_log", "traffic"),
        *("band_levels", "somebody", "clear_audio"),
    }
    of_wpe = [line for line in lines if line["attack"] == "xvector_8k_wpe"]
    assert {line.get("variation") for line in of_wpe} >= {"women", "men", "far microphone"}
    assert {line["metric"] for line in of_wpe} >= {"latency_ms", "memory_mb", "energy_wh"}
    values = {
        (line["attack"], line["condition"], line["talkers"], line["metric"]): line["value"]
        for line in lines
        if "variation" not in line
    }
    assert (
        values["wav2vec2+as_is", "clear", 1, "mer"]
        < 0.3
        < 0.8
        < values["wav2vec2+as_is", "default", 1, "mer"]
    )
    assert values["resemblyzer", "clear", 1, "eer"] < 0.1
    sizes = [values["traffic_sizes", c, 1, "occupancy_auc"] for c in ("default", "unprotected")]
    assert sizes[0] < 0.7 < 0.9 < sizes[1]
    page = (tmp_path / "hushcount-audit.html").read_text()
    assert page.index("Words. With one talker") < page.index("data:image/png")
    assert "http" not in page
