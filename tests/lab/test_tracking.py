import json

import pytest

from tests.rig.parts import need_modules

need_modules("pyroomacoustics", "scipy", "tqdm")

import numpy as np

from edge_daemon.config.geometry import Geometry, apart_deg
from edge_daemon.lab.corpus import Corpus
from edge_daemon.lab.evaluation import presence, tracking
from edge_daemon.lab.evaluation.visit_hearing import hear_visits
from edge_daemon.lab.scenes.real_meeting import RealMeeting
from edge_daemon.lab.scenes.stays import STAYS
from edge_daemon.lab.scenes.visits import MEASURED, Material, VisitPlan
from edge_daemon.lab.training import seating as training
from edge_daemon.occupancy import seats
from edge_daemon.occupancy.seating import SECTORS


@pytest.fixture(scope="module")
def tracked(small_corpus):
    plans = [
        VisitPlan(1, microphones=("one",)),
        VisitPlan(6, conversations=2, microphones=("one", "array")),
    ]
    plans += [VisitPlan(4, MEASURED), VisitPlan(3, callers=2)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tracking, "_DAY", 60)
        patch.setattr(tracking, "_plans", lambda *_: plans)
        rows, figures = tracking.evaluate_tracker(Corpus(small_corpus), "test", None, 2, 0)
    mae = {(row["talk"], row["microphone"], row["people"]): row["mae"] for row in rows}
    return rows, figures, mae


def test_a_room_is_occupied_from_the_first_minute_of_talk(tracked):
    _, figures, _ = tracked
    assert figures["occupied_share_after_first_minute"] > 0.9


@pytest.mark.xfail(strict=True, reason="the counter hears two voices in this faint talker")
def test_one_microphone_takes_a_lone_talker_for_one(tracked):
    *_, mae = tracked
    assert mae["orderly", "one microphone, table", "1-2"] < 0.5


def test_the_tracker_is_scored_by_kind_of_talk_and_size_of_group(tracked):
    rows, figures, mae = tracked
    assert mae["split", "array, table", "5-10"] < 1.5
    assert mae["split", "array, table", "5-10"] < mae["split", "one microphone, table", "5-10"]
    assert mae["orderly", "array, measured room", "3-4"] < 1
    assert 13 < figures["minutes_to_vacant_median"] < 17
    json.dumps([rows, figures])


def test_a_call_is_scored_with_and_without_its_input(tracked):
    *_, mae = tracked
    assert mae["call, ignored", "array, table", "all"] < 1
    assert mae["call, input on", "array, table", "all"] < 1
    assert ("call, no input", "array, table", "all") in mae


def test_a_real_meetings_speakers_are_each_given_their_own_turns(corpus):
    meeting = RealMeeting.find(Corpus(corpus))
    start, samples = 500 * 16_000, 60 * 16_000
    voices = np.array([meeting.voice(person, start, samples) for person in range(meeting.people)])
    assert (meeting.people, round(meeting.length_s)) == (4, 960)
    assert (voices != 0).sum(axis=0).max() == 1
    assert voices.any(axis=1).sum() > 1


@pytest.fixture(scope="module")
def fitted_seating(small_corpus, tmp_path_factory):
    path = tmp_path_factory.mktemp("fitted") / "seating.json"
    training.train_seating(Corpus(small_corpus), 0, path, visits=3, presenters=1)
    return path


@pytest.fixture(scope="module")
def unseen_visits(small_corpus, counter):
    material = Material(Corpus(small_corpus), "test")
    return hear_visits(material, [VisitPlan(2), VisitPlan(8)], counter, 1)


def test_a_fitted_seating_sizes_meetings_that_it_has_not_seen(
    fitted_seating, unseen_visits, counter, monkeypatch
):
    monkeypatch.setattr(seats, "SEATING", fitted_seating)
    everyone = tracking.group_rows(unseen_visits, counter.confusion)[-1]
    assert everyone["mae"] < 0.6 * everyone["mae_best_constant"]


def test_a_fitted_seating_tells_people_from_echoes_in_meetings_that_it_has_not_seen(
    fitted_seating, unseen_visits, monkeypatch
):
    monkeypatch.setattr(seats, "SEATING", fitted_seating)
    sectors_deg, people, judged = np.arange(SECTORS) * 360 / SECTORS, [], []
    for visit in unseen_visits:
        heard = seats.Seats(Geometry(visit.microphone.geometry_mm))
        for count in visit.counts:
            heard.heard(count, 20, 20)
        taken = heard.map().taken
        for azimuth in (each.azimuth_deg for count in visit.counts for each in count.directions):
            people.append(any(apart_deg(s.azimuth_deg, azimuth) < s.reach_deg for s in visit.seats))
            judged.append(taken[apart_deg(sectors_deg, azimuth) < 12].sum() > 0.5)
    mistakes = np.mean(np.not_equal(judged, people))
    assert mistakes < 0.5 * min(np.mean(people), 1 - np.mean(people))


@pytest.fixture(scope="module")
def stays(corpus):
    scenes = {name: STAYS[name] for name in ("working", "left", "next-door")}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(presence, "STAYS", scenes)
        return presence.evaluate_presence(Corpus(corpus), "validation", None, 3, 0)


def test_a_meetings_hold_adds_at_most_three_minutes_of_use_amid_the_buildings_sounds(stays):
    _, left, _ = stays
    assert left["minutes_in_use"] <= left["true_minutes"] + 3


def test_presence_is_scored_beside_talk_alone_and_a_loudness_threshold(stays):
    working, left, next_door = stays
    assert working["talk_alone"] < 0.4 < 0.6 < working["occupied"]
    assert working["minutes_in_use"] > working["true_minutes"] / 2
    assert left["occupied"] < 0.4 < 0.6 < left["loudness_threshold"]
    assert next_door["occupied"] < 0.4 < 0.6 < next_door["talk_alone"]
