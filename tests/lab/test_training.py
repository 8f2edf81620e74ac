import json

import numpy as np
import pytest
import soundfile

torch = pytest.importorskip("torch")

from edge_daemon.bundled import MODEL
from edge_daemon.errors import UsageError
from edge_daemon.lab.corpus import Corpus
from edge_daemon.lab.evaluation import metrics, paper
from edge_daemon.lab.evaluation.metrics import Trial
from edge_daemon.lab.training import calibration, presence, recordings
from edge_daemon.lab.training import run as training
from edge_daemon.lab.training.batches import as_batch
from edge_daemon.lab.training.examples import EXAMPLE
from edge_daemon.lab.training.network import CountingNetwork
from edge_daemon.lab.training.presence_examples import PRESENCE_EXAMPLE
from tests.rig.parts import room
from tests.rig.sensor import hushcount


def test_a_run_resumed_on_more_cores_makes_the_same_usable_model(
    small_corpus, tmp_path, monkeypatch
):
    corpus, plan = (
        Corpus(small_corpus),
        training.TrainingPlan(100, 50, steps=4, rounds=2, patience=5, seed=0, learning_rate=0.003),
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
    sizes = ["--scenes=100", "--validation-scenes=50", "--steps=4"]
    sizes += ["--rounds=2", "--patience=5", "--jobs=2"]
    result = hushcount("train", "--corpus", small_corpus, "--work", tmp_path, *sizes)
    assert result.returncode == 0, result.stderr
    assert "step 2:" not in result.stdout
    assert (tmp_path / "counter.onnx").read_bytes() == (tmp_path / "whole.onnx").read_bytes()
    soundfile.write(clip := tmp_path / "clip.wav", room(1, 3), 16_000)
    assert hushcount("count", "--model", tmp_path / "counter.onnx", clip).returncode == 0


@pytest.mark.parametrize(("scenes", "speakers", "rooms"), [(1999, 60, 60), (2000, 2018, 201)])
def test_only_a_run_of_less_than_one_shard_is_mixed_from_a_sample_of_the_corpus(
    corpus, tmp_path, monkeypatch, scenes, speakers, rooms
):
    def mixer(source, split, _):
        names = source.speakers(split)
        assert (len(names), len(source.rooms(split))) == (speakers, rooms)
        assert {name.split("-")[0] for name in names} == {"an4", "cv", "ls", "so"}
        raise KeyboardInterrupt

    monkeypatch.setattr(training.shards, "Mixer", mixer)
    plan = training.TrainingPlan(scenes, 50, 4, 2, 5, 0, 0.003)
    with pytest.raises(KeyboardInterrupt):
        training.train(Corpus(corpus), plan, tmp_path, tmp_path / "counter.onnx", 1)


def test_only_a_checkpoint_of_this_very_network_is_started_from(tmp_path):
    run, path = (
        training._Run(training.TrainingPlan(100, 50, 4, 2, 5, 1, 0.003), 3),
        tmp_path / "start.pt",
    )
    weights = CountingNetwork().state_dict()
    torch.save({"progress": (4, 0, 1.0, weights)}, path)
    run.start_from(path)
    assert torch.equal(run.averaged.classify[0].weight, weights["classify.0.weight"])
    weights.popitem()
    torch.save({"progress": (4, 0, 1.0, weights)}, path)
    for wrong in (path, MODEL, tmp_path / "missing.pt"):
        with pytest.raises(UsageError, match="can't be read as a checkpoint"):
            run.start_from(wrong)


def test_presence_is_trained_for_ten_passes_over_its_scenes(tmp_path, monkeypatch):
    """However few steps fine-tune the counter."""

    def stop(shards, steps, seed):
        raise InterruptedError(f"{steps} steps")

    monkeypatch.setattr(presence, "fit", stop)
    np.save(shard := tmp_path / "shard.npy", np.zeros(20, PRESENCE_EXAMPLE))
    with pytest.raises(InterruptedError, match=r"^2 steps"):
        presence.train_presence(CountingNetwork(), [shard, shard], [], seed=0)


def test_real_recordings_are_labelled_by_their_turns_and_reach_the_gradient(tmp_path):
    (folder := tmp_path / "real").mkdir()
    soundfile.write(folder / "talk.flac", room(1, 9, 44_100), 44_100)
    with pytest.raises(UsageError, match=r"talk\.rttm"):
        recordings.build(folder, 0, tmp_path)
    line = "SPEAKER talk 1 {} {} <NA> <NA> {}\n"
    (folder / "talk.rttm").write_text(line.format(0, 4.4, "ann") + line.format(6, 3, "bo"))
    (shard,) = map(np.load, recordings.build(folder, 0, tmp_path))
    batch = as_batch(shard)
    assert batch.talkers.tolist() == [1, 2, 1]
    assert set(batch.leader[1, :15].tolist()) <= {0, -1}
    assert set(batch.leader[1, 15:25].tolist()) == {-1}
    assert 1 in batch.leader[1, 25:]

    def gradient(recorded):
        run = training._Run(training.TrainingPlan(100, 50, 4, 2, 5, 1, 0.003), 3)
        run.recorded = recorded
        return run._gradients((0, np.zeros(2, EXAMPLE)))[0]

    assert not torch.equal(gradient([shard]), gradient([]))


def test_calibration_gives_an_echo_the_weight_that_validation_supports(tmp_path):
    """An echo means an empty room, at odds of 9 to 1. The network has learned half of that."""
    network, examples = CountingNetwork(), np.zeros(10, EXAMPLE)
    examples["echo"], examples["spoken_s"][0, :, 0] = 1, 0.16
    np.save(shard := tmp_path / "shard.npy", examples)
    first, _, last = network.classify
    for weight in network.classify.parameters():
        weight.data.zero_()
    first.weight.data[0, -1], last.weight.data[0, 0], last.bias.data[2:] = 0.25, np.log(3), -50
    calibration.calibrate(network, [shard])
    assert first.weight[0, -1].item() == pytest.approx(0.5)


def test_calibration_cools_a_network_that_is_too_sure_and_favours_an_empty_room(tmp_path):
    """Of five windows, four are empty and one has a talker. The network gives odds of 8 to 1."""
    network, examples = CountingNetwork(), np.zeros(5, EXAMPLE)
    examples["spoken_s"][0, :, 0] = 0.16
    np.save(shard := tmp_path / "shard.npy", examples)
    torch.nn.init.zeros_(network.classify[2].weight)
    network.classify[2].bias.data = torch.tensor([np.log(8), 0, *[-50] * 9], dtype=torch.float32)
    temperature, confusion = calibration.calibrate(network, [shard])
    assert temperature == pytest.approx(1.5, abs=0.02)
    logits = calibration.predict(network, [shard]).logits[0, :2]
    empty, one = (logits / temperature).softmax(0).tolist()
    assert empty / one == pytest.approx(4 * calibration.EMPTY_ODDS, rel=0.02)
    assert confusion.taking_turns[0, 0] == pytest.approx((4 * empty + 1) / 5, rel=1e-3)


def test_the_peer_and_the_best_constant_are_scored_on_the_same_windows():
    trials = [Trial("a", truth, 1, 1, peer) for truth, peer in [(0, 1), (1, 1), (2, 0), (7, 4)]]
    assert metrics.baselines(trials) == {
        "peer_mae": 1.6667,
        "peer_missed": 0.3333,
        "peer_false_presence": 1,
        "constant": 2,
        "constant_mae": 2,
    }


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
    result = hushcount("evaluate", "--corpus", small_corpus, "--size", 11, "--json", "--plot", plot)
    rows = {(row["table"], row["row"]): row for row in map(json.loads, result.stdout.splitlines())}
    assert {table for table, _ in rows} == {
        *("real talk", "plain clips", "fault", "hard sound"),
        *("scene", "count", "window", "signal to noise", "reverberation"),
        *("sample rate", "gain", "added rumble", "precision"),
    }
    dry = rows["plain clips", "at once, dry"]
    assert dry["mae"] < 1.2 < dry["constant_mae"] < dry["peer_mae"]
    calls = rows["real talk", "calls (chosen on)"]
    assert calls["peer_mae"] < 0.4
    assert [row for row in rows.values() if row["chosen_on"]] == [calls]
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


def test_the_papers_table_has_every_cell(small_corpus):
    cells = list(paper.paper_table(Corpus(small_corpus), clips=20, max_epochs=1, seed=0))
    assert len({(cell.input, cell.column) for cell in cells}) == 15


def test_the_papers_network_learns_what_its_input_tells_it():
    classes = torch.arange(40) % 10
    torch.manual_seed(0)
    batches = [(torch.eye(10)[classes, :, None] + torch.randn(40, 10, 30) / 10, classes)]
    network, _ = paper._fit(batches * 10, batches, max_epochs=8)
    logits, truth = paper._predict(network, batches)
    assert torch.equal(logits.argmax(1), truth)
