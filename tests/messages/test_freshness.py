import pytest

from edge_daemon.messages.freshness import Freshness

NOW = 1_798_718_400
YEARS = 7 * 365 * 86_400


def believed(*sent_and_came):
    freshness = Freshness()
    return [freshness.take(NOW + sent, NOW + came) for sent, came in sent_and_came]


def test_a_fresh_message_holds_for_three_intervals():
    freshness = Freshness()
    assert not freshness.current(NOW, 20)
    assert freshness.take(NOW - 1, NOW)
    assert [freshness.current(NOW + s, 20) for s in (0, 70, 71, -3600)] == [1, 1, 0, 0]


def test_a_retained_message_is_never_fresh():
    assert not Freshness().take(NOW, NOW, retained=True)


def test_an_old_message_is_stale_however_often_it_is_repeated():
    assert not any(believed((-YEARS, 0), (-YEARS, 1), (-YEARS, 21)))


@pytest.mark.parametrize("interval_s", [2, 20])
def test_a_backlog_is_stale(interval_s):
    assert not any(believed(*((-600 + n * interval_s, n / 100) for n in range(10))))


@pytest.mark.parametrize("error_s", [-YEARS, -40, 3600])
def test_a_wrong_clock_is_believed_once_it_is_seen_to_tick(error_s):
    freshness = Freshness()
    assert [freshness.take(NOW + error_s + s, NOW + s) for s in (0, 20, 40)] == [False, True, True]
    assert freshness.clock_error_s == error_s
    assert freshness.take(NOW + 60, NOW + 60)
    assert freshness.clock_error_s == 0


def test_a_message_held_up_on_the_way_is_stale():
    assert believed((0, 0), (20, 45), (40, 45.1)) == [True, False, True]
