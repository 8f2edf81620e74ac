"""A few hours of the benchmark's week, from real voices to the calendars' stand-ins."""

from tests.rig.parts import need_modules

need_modules("pyroomacoustics", "scipy", "tqdm", "icalendar", "msal", "trustme")

import numpy as np

from benchmarks.week import figures, plan
from benchmarks.week.sounds import WeekSounds
from edge_daemon.lab.corpus import Corpus

SHORT_MEETING = plan.Slot("short", plan.MEETING, comes=(8, 8), leaves=(12, 12))
NO_SHOW, DEAF = plan.NO_SHOWS[0], plan.Slot("deaf", plan.MEETING, dead=plan.ZEROS)


def test_only_the_no_show_is_reported_and_released_and_the_meetings_get_air(
    small_corpus, counter, tmp_path
):
    rng = np.random.default_rng(0)
    room = plan.plan_room(rng, 2, [(SHORT_MEETING, NO_SHOW, DEAF)], closes=plan.OPENS + 2)
    heard = WeekSounds(Corpus(small_corpus), "test", counter).hear(rng, room)
    rooms = [figures.sense(rng, "oak", room, heard, counter.confusion)]

    rows, totals = figures.booking_figures(tmp_path, rooms)
    for column in ("microphone", "released with motion"):
        assert [rows[slot.booking][column] for slot in (SHORT_MEETING, NO_SHOW, DEAF)] == [0, 1, 0]
    assert totals["Hours freed, with motion"] == 0.25
    assert totals["Bookings released without a motion sensor"] == 0
    air, under_ventilated, *_ = figures.air_figures(rooms)[figures.WITH_MOTION]
    assert 0.5 < air < 0.8 and under_ventilated < 0.1


def test_every_rooms_plan_fits_in_a_working_week():
    assert {plan.plan_room(np.random.default_rng(seed), 6).days for seed in range(20)} == {5}
