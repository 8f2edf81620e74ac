import re
from dataclasses import replace
from random import Random

import numpy as np
import pytest
import soundfile

from edge_daemon.config.arrays import ARRAYS, recognise_array
from edge_daemon.config.geometry import Geometry, apart_deg
from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.config.reader import InvalidSetting
from edge_daemon.demo.synthetic import synthetic_turns
from edge_daemon.ear.in_memory import InMemorySource
from edge_daemon.ear.listener import Listener
from edge_daemon.occupancy.clues import credences, direction_table
from edge_daemon.occupancy.seats import Seats
from edge_daemon.protocol.count import PACKED_BYTES, ArrayFault, Count, Direction
from tests.rig.parts import sure_of

SQUARE = MicrophoneSettings(positions_mm=ARRAYS["respeaker-usb"].positions_mm)
SHAPES = {name: array.positions_mm for name, array in ARRAYS.items()} | {
    "wall": ((0, -30, -30), (0, 30, -30), (0, 30, 30), (0, -30, 30)),
    "solid": ((48, 0, 0), (-48, 0, 0), (0, -34, 34), (0, 34, 34)),
    "wide": tuple((190 * np.cos(n * np.pi / 4), 190 * np.sin(n * np.pi / 4)) for n in range(8)),
}


def turns(microphone, *azimuths, rate=16_000):
    rng = np.random.default_rng(0)
    return synthetic_turns(rng, list(enumerate(azimuths)), microphone.geometry_mm, rate)


@pytest.fixture
def hear(counter):
    def count(microphone, samples, rate=16_000):
        return Listener(counter, microphone).count(InMemorySource(samples, rate), 5, Random(0))

    return count


def talk_from(count):
    table = direction_table(count)
    return table[credences(table, count.posterior) > 0.5, 0]


@pytest.mark.parametrize(
    ("shape", "rate"),
    [(shape, 16_000) for shape in SHAPES] + [("respeaker-usb", r) for r in (8000, 44_100, 48_000)],
)
def test_any_compact_array_finds_two_talkers_and_not_the_vent(hear, shape, rate):
    microphone = MicrophoneSettings(positions_mm=SHAPES[shape])
    count = hear(microphone, turns(microphone, 50, 215, rate=rate), rate)
    geometry = Geometry(microphone.geometry_mm)
    found = [np.array(geometry.look_alikes_deg(azimuth)) for azimuth in talk_from(count)]
    assert (len(found), count.array_fault) == (2, ArrayFault.NONE)
    assert all(min(apart_deg(each, true).min() for each in found) <= 8 for true in (50, 215))


def test_the_busiest_places_in_the_real_recordings_are_the_labelled_ones(counter, corpus):
    files = sorted((corpus / "arrays/respeaker").glob("*.flac"))
    assert len(files) == 3
    for file in files:
        samples, rate = soundfile.read(file, dtype="float32")
        card = np.pad(samples, ((0, 0), (1, 1)))
        listener = Listener(counter, MicrophoneSettings(array="respeaker-usb"))
        labels = np.array(re.findall(r"az(\d+)", file.name), int)
        seats = Seats(Geometry(SQUARE.geometry_mm))
        for start in (0, 5 * rate):
            count = listener.count(InMemorySource(card[start:], rate), 5, Random(0))
            seats.heard(count, 20, 20)
        taken = seats.map().taken
        peaks = taken * (taken > np.roll(taken, 1)) * (taken >= np.roll(taken, -1))
        found = np.argsort(-peaks)[: len(labels)] * 360 / len(taken)
        assert apart_deg(found[:, None], labels).min(axis=0).max() <= 15, (file.name, found)


def test_a_direction_says_how_long_its_talk_went_on(hear):
    first, second = hear(SQUARE, turns(SQUARE, 50, 50, 50, 215)).directions[:2]
    assert apart_deg(first.azimuth_deg, 50) < 8 > apart_deg(second.azimuth_deg, 215)
    assert 25 < first.duration_ds < 45
    assert 6 <= second.duration_ds < 20
    assert min(first.prominence, second.prominence) >= 7


def test_a_faulty_array_says_why_and_still_counts(hear):
    a, b, c, d = turns(SQUARE, 70).T
    hiss = np.random.default_rng(0).normal(0, 0.003, len(a))
    cards = [
        ([a, b, c], ArrayFault.MISSING),
        ([a, a, a, a], ArrayFault.COPIES),
        ([a, b, a, b], ArrayFault.COPIES),
        ([a, b, c, 0 * d], ArrayFault.DEAD),
        ([a, b, c, hiss], ArrayFault.DEAD),
        ([b, a, c, d], ArrayFault.GEOMETRY),
        ([a, b, c, np.roll(d, 8)], ArrayFault.GEOMETRY),
    ]
    for channels, fault in cards:
        count = hear(SQUARE, np.column_stack(channels))
        assert (count.array_fault, count.talkers) == (fault, 1)


def test_nothing_of_a_window_is_left_but_its_few_directions(counter):
    listener = Listener(counter, SQUARE)
    count = listener.count(InMemorySource(turns(SQUARE, 70, 200), 16_000), 5, Random(0))
    assert not any(region.any() for region in listener._intake.vault._regions)
    assert len(count.pack()) == PACKED_BYTES < 70
    assert Count.unpack(count.pack()).directions == count.directions
    assert "azimuth" not in repr(count)


@pytest.mark.parametrize(
    "forged",
    [
        {"directions": (Direction(360, 0, 1),)},
        {"directions": (Direction(0, 91, 1),)},
        {"array_fault": 9},
    ],
)
def test_a_record_that_no_ear_could_make_is_refused(forged):
    with pytest.raises(ValueError, match="not a"):
        Count.unpack(replace(sure_of(1), **forged).pack())


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"array": "respeaker"}, "must be one of respeaker-usb"),
        ({"array": "respeaker-usb", "positions_mm": ((0, 0), (50, 0))}, "already set"),
        ({"array": "respeaker-usb", "channels": (1, 2)}, "4 microphones"),
        ({"positions_mm": ((0, 0, 0),)}, "2 to 8"),
        ({"positions_mm": ((0,), (50,))}, "x, y, z"),
        ({"positions_mm": ((0, 0), (0.05, 0))}, "millimetres"),
        ({"positions_mm": ((0, 0, 0), (0, 0, 50))}, "in x and y"),
        ({"ignore_directions": ((80, 110),)}, "needs array"),
        ({"array": "respeaker-usb", "ignore_directions": ((80,),)}, "pairs"),
        ({"channels": (2, 2)}, "twice"),
    ],
)
def test_an_impossible_array_is_refused_with_its_cause(settings, problem):
    with pytest.raises(InvalidSetting, match=problem):
        MicrophoneSettings(**settings)


def test_a_card_is_recognised_only_if_it_gives_its_raw_microphones():
    name = "ReSpeaker 4 Mic Array (UAC1.0): USB Audio (hw:1,0)"
    assert [recognise_array(name, channels) for channels in (6, 1)] == ["respeaker-usb", None]
    assert recognise_array("USB PnP Sound Device", 6) is None
    assert MicrophoneSettings(array="respeaker-usb").channels_to_open == 6
