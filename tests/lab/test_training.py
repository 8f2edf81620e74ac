import json

import numpy as np
import pytest
import soundfile

torch = pytest.importorskip("torch")

from edge_daemon.bundled import MODEL
from edge_daemon.ear.features import BINS, CHANNELS
from edge_daemon.errors import UsageError
from edge_daemon.lab.corpus import Corpus
from edge_daemon.lab.evaluation import metrics, paper
from edge_daemon.lab.evaluation.metrics import Trial
from edge_daemon.lab.training import run as training
from edge_daemon.lab.training import shards
from edge_daemon.lab.training.network import CountingNetwork
from tests.rig.parts import room
from tests.rig.sensor import hushcount


def test_a_run_resumed_on_more_cores_makes_the_same_usable_model(
    small_corpus, tmp_path, monkeypatch
):
    corpus, plan = (
        Corpus(small_corpus),
        training.Plan(100, 50, steps=4, rounds=2, patience=5, seed=0, learning_rate=0.003),
    )
    training.train(corpus, plan, tmp_path, tmp_path / "whole.onnx", 1)
    (tmp_path / "checkpoint.pt").unlink()
    save = training._Run.save

    def save_and_stop(run, path):
        save(run, path)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training._Run, "save", save_and_stop)
        training.train(corpus, plan, tmp_path, tmp_path / "resumed.onnx", 1)
    sizes = ("--scenes", 100, "--validation-scenes", 50, "--steps", 4, "--rounds", 2, "--jobs", 2)
    result = hushcount("train", "--corpus", small_corpus, "--work", tmp_path, *sizes)
    assert "step 2:" not in result.stdout
    assert (tmp_path / "counter.onnx").read_bytes() == (tmp_path / "whole.onnx").read_bytes()
    soundfile.write(clip := tmp_path / "clip.wav", room(1, 3), 16_000)
    assert hushcount("count", "--model", tmp_path / "counter.onnx", clip).returncode == 0


def test_a_checkpoint_of_a_smaller_network_is_grown_without_changing_its_counts(tmp_path):
    smaller = CountingNetwork()
    smaller.refine = torch.nn.Sequential()
    state = {"progress": (4, 0, 1.0, smaller.state_dict()), "parts": [smaller.state_dict()]}
    torch.save(state, path := tmp_path / "checkpoint.pt")
    run = training._Run(training.Plan(100, 50, 4, 2, 5, 1, 0.003))
    with pytest.raises(UsageError, match="--start-from"):
        run.resume(path)
    run.start_from(path)
    window = torch.randn(2, 20, CHANNELS, BINS), -torch.rand(2, 20)
    assert torch.equal(run.averaged(*window).logits, smaller(*window).logits)
    for wrong in (MODEL, tmp_path / "missing.pt"):
        with pytest.raises(UsageError, match="can't be read as a checkpoint"):
            run.start_from(wrong)


def test_calibration_multiplies_the_odds_of_an_empty_room_and_no_others():
    network, examples = CountingNetwork(), [np.zeros(4, shards.EXAMPLE)]
    before = training.predict(network, examples)[0][0]
    temperature, habits = training.calibrate(network, examples)
    after = training.predict(network, examples)[0][0]
    assert ((after - before) / temperature).exp().tolist() == pytest.approx(
        [training.EMPTY_ODDS, *[1] * 10], rel=1e-4
    )
    heard = (after / temperature).softmax(0)[0].item()
    assert habits.taking_turns[0, 0] == pytest.approx((4 * heard + 1) / 5, rel=1e-4)


def test_metrics_on_a_case_worked_by_hand():
    pairs = [(0, 0), (0, 2), (1, 0), (2, 2), (3, 3), (4, 7)]
    trials = [Trial("a", truth, counted, 0.75) for truth, counted in pairs]
    assert metrics.errors(trials) == {
        "accuracy": 0.5,
        "mae": 1,
        "mse": 2.5,
        "missed": 0.25,
        "false_presence": 0.5,
        "ece": 0.25,
    }


def test_intervals_resample_recordings_not_windows():
    def width(recording_of):
        trials = [Trial(str(recording_of(i)), 1, 1 + i // 100, 1) for i in range(200)]
        return np.ptp(metrics.intervals(trials)["mae"])

    assert width(lambda i: i) == pytest.approx(0.14, abs=0.03)
    assert width(lambda i: i // 100) == 1


def test_evaluate_gives_every_table_and_a_plot(small_corpus, tmp_path):
    plot = tmp_path / "confusion.png"
    result = hushcount("evaluate", "--corpus", small_corpus, "--size", 10, "--json", "--plot", plot)
    rows = {(row["table"], row["row"]): row for row in map(json.loads, result.stdout.splitlines())}
    assert {table for table, _ in rows} == {
        *("scene", "count", "window", "signal to noise", "reverberation"),
        *("sample rate", "gain", "added rumble", "precision"),
    }
    assert rows["scene", "all at once"]["mae"] < 1.5
    assert rows["scene", "loudspeaker"]["false_presence"] > 0.5
    assert plot.stat().st_size


def test_evaluate_scores_a_users_own_recordings(tmp_path):
    soundfile.write(tmp_path / "1_desk.wav", room(1, 3), 16_000)
    soundfile.write(tmp_path / "call.flac", room(1, 10), 16_000)
    unlabelled = hushcount("evaluate", "--recordings", tmp_path)
    assert unlabelled.returncode == 2
    assert "call.rttm" in unlabelled.stderr
    turns = "SPEAKER call 1 0 10 <NA> <NA> a\nSPEAKER call 1 8 2 <NA> <NA> b\n"
    (tmp_path / "call.rttm").write_text(turns)
    row = json.loads(hushcount("evaluate", "--recordings", tmp_path, "--json").stdout)
    assert (row["windows"], row["mae"]) == (4, 0.25)


def test_the_tracker_is_scored_on_rendered_visits(small_corpus, monkeypatch):
    from edge_daemon.lab.evaluation import tracking

    monkeypatch.setattr(tracking, "_DAY", 60)
    figures = tracking.score(tracking.simulate(Corpus(small_corpus), "test", None, 4, 0))
    assert figures["mae"] < 1.5
    assert figures["occupied_share_after_first_minute"] > 0.9
    assert figures["minutes_to_vacant_median"] == pytest.approx(15, abs=2)


def test_the_papers_table_has_every_cell(small_corpus):
    cells = list(paper.paper_table(Corpus(small_corpus), clips=20, max_epochs=1, seed=0))
    assert len({(cell.input, cell.column) for cell in cells}) == 15
    assert all(0 <= cell.accuracy_percent <= 100 and 0 < cell.mse <= 81 for cell in cells)
