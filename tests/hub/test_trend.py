"""The trend by week and the comparison with the period before, on figures worked out by hand."""

from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from edge_daemon.hub.history.quarters import Account, Figures, Part
from edge_daemon.hub.history.stored_room import StoredRoom
from edge_daemon.hub.reports import trend
from edge_daemon.hub.reports.periods import ReportPeriod
from tests.rig.history import Recording

ZONE = ZoneInfo("Europe/Berlin")
MONDAY = date(2027, 3, 29)  # the clocks changed on the day before
WEEK, WEEK_BEFORE = range(5), range(-7, -2)


@pytest.fixture
def history(tmp_path, database):
    history = Recording(tmp_path, database).history
    history.add_rooms([StoredRoom("oak"), StoredRoom("elm")])
    return history


def at(day, hour):
    return int(datetime.combine(MONDAY + timedelta(day), time(hour), ZONE).timestamp())


def store(history, room, days, share, hours=(9, 10), heard_s=900):
    used_s = round(share * heard_s)
    account = Account.from_stored(heard_s, None, *Figures(heard_s, used_s, presence_s=used_s))
    starts = [at(day, hour) + 900 * n for day in days for hour in hours for n in range(4)]
    ids = {stored.room: number for number, stored in history.rooms().items()}
    history.write([Part(room, start, account) for start in starts], ids)


def report(history, first=0, last=6, today=7):
    dates = (MONDAY + timedelta(day) for day in (first, last))
    period = ReportPeriod(*dates, time(9), time(11), frozenset(range(1, 6)))
    return trend.report(history, period, ZONE, at(today, 0))


def shares(row):
    return row["share_before"], row["share_in_use"], row["share_compared"]


def test_the_same_hours_are_compared_across_a_change_of_the_clocks(history):
    for days, share in ((WEEK_BEFORE, 0.4), (WEEK, 0.6)):
        store(history, "oak", days, share, hours=[9])
        store(history, "oak", days, 0, hours=[10])
        store(history, "oak", days, 1, hours=[8, 11])
    before = report(history)["before"]
    assert (before["from"], before["to"]) == ("2027-03-22", "2027-03-28")
    assert shares(before) == shares(before["rooms"][0]) == (0.2, 0.3, 1)


def test_days_and_rooms_that_were_not_heard_before_make_no_change(history):
    for monday in (-7, 0):
        store(history, "oak", range(monday, monday + 4), 0.5)
    store(history, "oak", [4], 0)  # the Friday before was not heard
    store(history, "elm", [0, 1], 1)  # a new sensor, in a busy room
    before = report(history)["before"]
    assert shares(before) == (0.5, 0.5, 0.571)  # 4 of the 7 days heard
    assert [shares(room) for room in before["rooms"]] == [(0.5, 0.5, 0.8), (None, None, 0)]


def test_a_period_that_was_mostly_not_heard_gives_no_comparison(history):
    store(history, "oak", WEEK_BEFORE, 1, heard_s=360)
    store(history, "oak", WEEK, 0.5)
    assert shares(report(history)["before"]) == (None, None, 0.4)


def test_a_period_of_odd_length_is_compared_with_the_same_weekdays(history):
    store(history, "oak", [-14], 0.1)
    store(history, "oak", [-7, -8, -9], 0.9)
    store(history, "oak", [0], 0.3)
    before = report(history, last=8, today=9)["before"]
    assert (before["from"], before["to"]) == ("2027-03-15", "2027-03-23")
    assert shares(before) == (0.1, 0.3, 1)


def test_weeks_are_whole_whatever_the_dates_and_part_weeks_are_marked(history):
    store(history, "oak", range(-28, -23), 0.5)  # before elm had a sensor
    for room in ("oak", "elm"):
        store(history, room, range(-14, -10), 0.4)  # no Friday, and nothing in the week before
        store(history, room, range(-7, -4), 0.5)
        store(history, room, range(-4, -2), 0)
        store(history, room, [0], 0.9)
    assert [tuple(week.values()) for week in report(history, -4, 30, today=1)["weeks"]] == [
        ("2027-03-01", 0.5, 0.5, True),
        ("2027-03-08", None, 0, True),
        ("2027-03-15", 0.4, 0.8, True),
        ("2027-03-22", 0.3, 1, False),
        ("2027-03-29", 0.9, 0.2, True),
    ]


def test_an_empty_history_has_no_weeks_and_no_comparison(history):
    found = report(history)
    assert found["weeks"] == found["before"]["rooms"] == []
    assert shares(found["before"]) == (None, None, None)
