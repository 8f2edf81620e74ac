"""The attacks on a running sensor. The tiny audit runs them against a real one."""

import numpy as np
import pytest

pytest.importorskip("transformers")

from edge_daemon.lab.audit.watching.attack import traffic_figures
from edge_daemon.lab.audit.watching.classifier import (
    area_under_curve,
    held_out_scores,
    with_tallies,
)
from edge_daemon.lab.audit.watching.day import NOBODY, record_day
from edge_daemon.lab.audit.watching.wiretap import Packet
from tests.rig.parts import room


@pytest.mark.parametrize(("leak", "least", "most"), [(0, 0.4, 0.6), (0.05, 0.95, 1)])
def test_the_classifier_finds_a_small_leak_under_load_and_invents_none(leak, least, most):
    rng = np.random.default_rng(0)
    busy, late = rng.random(800) < 0.5, np.arange(800) >= 400
    log_times = rng.normal(0, 0.3, (800, 1)) + rng.normal(0, 0.01, (800, 5))
    log_times[:, 0] += leak * busy
    area, _ = area_under_curve(held_out_scores(log_times, busy, late), busy[late])
    assert least <= area <= most


def test_a_few_periods_show_a_leak_whose_sizes_lie_on_both_sides_of_an_empty_rooms():
    rng = np.random.default_rng(0)
    busy, late = np.arange(64) % 2 == 0, np.arange(64) >= 32
    sizes = np.where(busy, rng.choice([209, 212], 64, p=[0.15, 0.85]), rng.choice([210, 211], 64))
    figures = with_tallies(np.tile(sizes[:, None], 3).astype(float))
    assert area_under_curve(held_out_scores(figures, busy, late), busy[late])[0] > 0.9


def test_the_area_under_the_curve_by_hand():
    scores, truth = np.array([1.0, 9, 4, 5, 2, 3, 6, 0]), np.arange(8) < 4
    assert area_under_curve(scores, truth) == pytest.approx((11 / 16, (9 / 192) ** 0.5))
    assert area_under_curve(scores, truth, together=2)[0] == 1


def test_packets_are_timed_from_their_windows_start_on_the_hurried_clock():
    jumps = np.array([[100, 7], [101, 27], [102, 47.0]])
    packets = [Packet(99, 500), Packet(100.2, 32), Packet(101.3, 32), Packet(101.35, -26)]
    sizes, times = traffic_figures([*packets, Packet(102.1, 40)], jumps, 20, periods=1)
    assert sizes.reshape(3, -1)[:, :2].tolist() == [[32, -26], [32, 0], [40, 0]]
    assert np.exp(times).reshape(3, -1)[:, 0] == pytest.approx([0.1, 0.2, 0.3])
    assert np.exp(times).reshape(3, -1)[-1, 1] == pytest.approx(0.05)


def test_a_days_halves_are_balanced_and_share_no_window(tmp_path):
    voices = [room(1, 12, seed=seed) for seed in range(4)]
    day = record_day(np.random.default_rng(0), voices, 64, np.zeros((1, 3)), tmp_path / "tape")
    first, second = np.split(np.array(day.tape.order), 2)
    assert not set(first) & set(second)
    assert (day.who == NOBODY).reshape(2, -1).sum(axis=1).tolist() == [16, 16]
    windows = np.fromfile(day.tape.path, "f4").reshape(-1, day.tape.window_bytes // 4)
    loud = windows[day.tape.order].std(axis=1) > 0.006
    assert loud.tolist() == np.repeat(day.who != NOBODY, 3).tolist()
