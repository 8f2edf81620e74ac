"""Each verifier's own mathematics, on known answers."""

from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("transformers")

import torch
from scipy.signal import firwin, lfilter
from scipy.stats import multivariate_normal
from transformers import audio_utils

from edge_daemon.errors import UsageError
from edge_daemon.lab.audit import detection
from edge_daemon.lab.audit.costs import Bill
from edge_daemon.lab.audit.neural import margin_loss, mean_and_spread
from edge_daemon.lab.audit.plan import SIZES
from edge_daemon.lab.audit.subspace import Subspace
from edge_daemon.lab.audit.verifier import Plda, TrainingSet
from edge_daemon.lab.audit.verifiers import VERIFIERS, gmm, jfa, rawnet, resnet, sincnet, wpe
from edge_daemon.lab.audit.verifiers.onnx_encoder import kaldi_filter_bank, named_encoders
from tests.rig.parts import room


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_plda_is_the_ratio_of_two_gaussians_and_learns_them(rng):
    between, within = np.array([[2, 0.5], [0.5, 1]]), np.array([[1, -0.3], [-0.3, 0.5]])
    first, second, total = np.array([[1, 0.5]]), np.array([[0.3, 1.2]]), between + within
    same = multivariate_normal(cov=np.block([[total, between], [between, total]]))
    exact = (
        same.logpdf(np.hstack([first, second]))
        - multivariate_normal(cov=total).logpdf([first, second]).sum()
    )
    assert Plda(np.zeros(2), between, within).log_likelihood_ratio(first, second) == pytest.approx(
        exact
    )
    speakers = np.arange(30_000) // 3
    vectors = rng.multivariate_normal([0, 0], between, 10_000)[speakers]
    vectors += rng.multivariate_normal([0, 0], within, 30_000)
    assert Plda.fit(vectors, speakers).log_likelihood_ratio(first, second) == pytest.approx(
        exact, abs=0.05
    )


def test_map_adaptation_and_linear_scoring_by_hand():
    enrolled, tested = np.array([[[8.0, 16], [0, 0]]]), np.array([[[3.0, 6], [1, 5]]])
    assert gmm.map_offsets(enrolled).tolist() == [[[1], [0]]]
    assert gmm.linear_scores(gmm.map_offsets(enrolled), tested) == 6 / 4


def test_score_normalisation_by_hand():
    score, z, t = np.array([[7.0]]), np.array([[1.0, 5]]), np.array([[0.0], [2]])
    cohort = np.array([[-1.0, 1], [-3, -1]])
    results = [gmm.normalised(kind, score, z, t, cohort).item() for kind in ("", "z", "t", "zt")]
    assert results == pytest.approx([7, 2, 6, 0])


def statistics_of(rng, offsets, moments=50):
    sums = moments * offsets + rng.normal(0, moments**0.5, offsets.shape)
    return np.concatenate([np.full((*offsets.shape[:2], 1), moments), sums], axis=2)


def test_an_ivector_by_hand_and_em_finds_a_planted_subspace(rng):
    factors, covariances = Subspace(np.full((1, 1, 1), 2.0)).posterior(np.array([[[3.0, 13]]]))
    assert (factors.item(), covariances.item()) == pytest.approx((2, 1 / 13))
    planted = Subspace(rng.normal(size=(4, 3, 2)))
    found = Subspace.fit(rng, statistics_of(rng, planted.offsets(rng.normal(size=(3000, 2)))), 2)
    ours, theirs = (space.basis.reshape(12, 2) for space in (found, planted))
    assert np.linalg.norm(ours @ ours.T - theirs @ theirs.T) < 0.1 * np.linalg.norm(
        theirs @ theirs.T
    )


def test_jfa_removes_a_planted_channel_that_defeats_the_plain_gmm(rng, monkeypatch):
    voices, channels = (
        Subspace(rng.normal(size=(8, 4, 5))),
        Subspace(4 * rng.normal(size=(8, 4, 1))),
    )

    def clips(factors):
        offsets = voices.offsets(factors) + channels.offsets(rng.normal(size=(len(factors), 1)))
        return statistics_of(rng, offsets)

    speakers = np.arange(2400) // 8
    statistics = clips(rng.normal(size=(300, 5))[speakers])
    for module in (gmm, jfa):
        monkeypatch.setattr(module, "fit_background", lambda *_: (None, statistics))
    training, people = TrainingSet([], speakers), rng.normal(size=(100, 5))
    enrolled, tested, own = clips(people), clips(people), np.eye(100, dtype=bool)
    systems = (VERIFIERS[name](rng, training, SIZES["tiny"]) for name in ("gmm_ubm", "jfa"))
    plain, joint = (
        detection.equal_error_rate(scores[own], scores[~own])
        for scores in (system.compare(enrolled, tested) for system in systems)
    )
    assert plain > 0.25
    assert joint < 0.1


@pytest.mark.parametrize(
    "name", ["xvector", "xvector_8k", "sincnet_xvector", "rawnet2", "resnet34_meta"]
)
def test_a_network_tells_planted_pitches_apart(rng, name):
    def clip(speaker):
        pulses = np.arange(12 * 2048) % round(40 * 1.2**speaker) == 0
        return (pulses + rng.normal(0, 0.05, len(pulses))).reshape(12, -1).astype(np.float32)

    speakers = np.arange(160) % 8
    training = TrainingSet([clip(s) for s in speakers], speakers)
    system = VERIFIERS[name](rng, training, replace(SIZES["tiny"], voice_steps=15))
    enrolled, tested = (system.embed([clip(s) for s in range(8)]) for _ in range(2))
    assert system.compare(enrolled, tested).argmax(axis=0).tolist() == list(range(8))


def test_pooling_and_the_margin_loss_by_hand():
    assert mean_and_spread(torch.tensor([[[1.0], [5]]])).tolist() == [[3, 2]]
    # Cosines of 0.6 with its own centre and 0.8 with the other.
    loss = margin_loss(torch.tensor([[3.0, 4]]), 7 * torch.eye(2), torch.tensor([0]))
    assert loss.item() == pytest.approx(np.log1p(np.exp(20 * (0.8 - 0.6 + 0.15))))


def test_sinc_filters_are_the_textbook_band_passes_and_hear_their_own_band():
    ours = sincnet.band_passes(torch.tensor([300.0]), torch.tensor([900.0]))[0]
    textbook = firwin(sincnet.TAPS, [300, 900], pass_zero=False, scale=False, fs=16_000)
    assert ours.numpy() == pytest.approx(textbook, abs=1e-6)
    layer = sincnet.SincFilters(20, moments=4)
    middles_hz = (layer.log_low.exp() + layer.log_width.exp() / 2).detach()
    tones = torch.sin(2 * torch.pi * middles_hz[:, None] * torch.arange(2048) / 16_000)
    levels = layer(tones[None])[0].mean(1)
    assert levels.argmax(1).tolist() == list(range(20))
    levels.sum().backward()
    assert [name for name, p in layer.named_parameters() if p.grad.any()] == [
        "log_low",
        "log_width",
    ]


def test_feature_map_scaling_by_hand():
    layer = rawnet.FeatureMapScaling(2)
    layer.gates.load_state_dict({"weight": np.log(3) * torch.eye(2), "bias": torch.zeros(2)})
    # The filters' means are 1 and 0, so their gates are 3/4 and 1/2.
    scaled = layer(torch.tensor([[[0.0, 4], [2, -4]]]))
    assert scaled.flatten().tolist() == pytest.approx([0.75, 2.5, 2.25, -1.5])


def test_an_episodes_two_losses_by_hand():
    support, queries = 2 * torch.eye(2), torch.tensor([[1.0, 0], [0, 3]])
    centres = torch.tensor([[0.0, 5], [-5, 0], [5, 0]])
    among_prototypes = np.log1p(np.exp([-1, -3])).mean()
    first, second = np.array([2, 1]), np.array([2, 3])  # each speaker's two lengths
    rivals = [np.exp(-first) + np.exp(-2 * first), 2 * np.exp(-second)]
    loss = resnet.episode_loss(support, queries, centres, torch.tensor([2, 0]))
    assert loss.item() == pytest.approx(among_prototypes + np.log1p(rivals).mean())


def test_the_resnet_has_34_layers():
    layers = resnet.MetaResNet34.make_network(None).modules()
    weighted = [m for m in layers if isinstance(m, torch.nn.Conv2d | torch.nn.Linear)]
    assert sum(getattr(layer, "kernel_size", None) != (1, 1) for layer in weighted) == 34


def test_wpe_removes_a_planted_echo_and_spares_dry_sound(rng):
    dry = rng.normal(size=80_000) * np.repeat(rng.random(200) ** 3, 400)
    echoing = lfilter([1], [1, *np.zeros(511), -0.6], dry)

    def error_db(samples):
        return 10 * np.log10(np.var(samples - dry) / np.var(dry))

    assert error_db(wpe.dereverberated(echoing.astype("f4"))) < error_db(echoing) - 10
    assert error_db(wpe.dereverberated(dry.astype("f4"))) < -15


def test_the_filter_bank_agrees_with_another_rendering_of_kaldis():
    speech = room(1, 2)
    filters = audio_utils.mel_filter_bank(257, 80, 20, 8000, 16_000, None, "kaldi", True)
    theirs = audio_utils.spectrogram(
        2**15 * speech, audio_utils.window_function(400, "povey", periodic=False), 400, 160, 512,
        power=2, center=False, preemphasis=0.97, mel_filters=filters, log_mel="log",
        remove_dc_offset=True,
    )  # fmt: skip
    np.testing.assert_allclose(kaldi_filter_bank(speech, 80), theirs.T, atol=0.02)


def test_a_file_that_is_no_encoder_is_refused_by_name(tmp_path):
    (path := tmp_path / "notes.onnx").write_text("not a model")
    with pytest.raises(UsageError, match=r"notes\.onnx can't be used"):
        named_encoders([path])


def test_a_bill_holds_the_memory_that_was_taken_and_given_back():
    small, large = Bill(), Bill()
    for bill, megabytes in ((large, 200), (small, 50)):
        with bill.running():
            np.ones(megabytes * 2**20, np.uint8)
    assert [small.memory_mb, large.memory_mb] == pytest.approx([50, 200], abs=15)
