import numpy as np
import pytest

pytest.importorskip("torch")

from edge_daemon.errors import UsageError
from edge_daemon.lab.corpus import Corpus, Turn, read_turns
from edge_daemon.lab.scenes.delivery import deliver
from edge_daemon.lab.scenes.groups import group_turns
from edge_daemon.lab.scenes.mixer import Acoustics, Mixer
from edge_daemon.lab.scenes.noises import room_tone
from edge_daemon.lab.scenes.rooms import reverberation_time_s, simulated_room
from edge_daemon.lab.scenes.signals import HZ, SECONDS, looped, spectrum, waveform
from edge_daemon.lab.scenes.turns import count_talkers, excerpt
from edge_daemon.lab.scenes.vowels import find_vowels, hum, laugh


@pytest.fixture(scope="module")
def mixer(small_corpus):
    return Mixer(Corpus(small_corpus), "validation", 0)


def test_a_talker_speaks_half_a_second_within_the_window():
    turns = [Turn("a", 0, 10.4), Turn("b", 11, 11.3), Turn("b", 12, 12.3), Turn("c", 14.6, 20)]
    assert count_talkers(excerpt(turns, 10, 5)) == 1


def test_a_conversation_sounds_only_during_its_turns(mixer):
    rng = np.random.default_rng(0)
    seats = dict(zip("ab", mixer.seats(rng, 2), strict=True))
    scene = mixer.conversation(rng, [Turn("a", 0, 1), Turn("b", 3, 5)], seats, Acoustics(None, 100))
    loud = [part.std() > 1e-3 for part in np.split(scene.samples[:80_000], 5)]
    assert loud == [True, False, False, True, True]
    assert (scene.talkers(), scene.talkers(frames=12)) == (2, 1)


def test_each_kind_of_scene_has_its_label_and_a_seed_repeats_it(mixer):
    labels = {mixer.empty: 0, mixer.behind_wall: 0, mixer.loudspeaker: 0, mixer.crowd: 10}
    for seed in range(5):
        for draw, label in labels.items():
            first, again = (draw(np.random.default_rng(seed)) for _ in range(2))
            assert first.talkers() == label
            assert np.array_equal(first.samples, again.samples)
        assert mixer.chorus(np.random.default_rng(seed), seed + 1).talkers() == seed + 1


@pytest.mark.parametrize("pitch_hz", [80, 125, 210, 320])
def test_a_hum_keeps_its_speakers_pitch_and_a_laugh_rises_above_it(pitch_hz):
    buzz = sum(np.sin(2 * np.pi * k * pitch_hz * SECONDS) / k for k in range(1, 12))
    vowels = find_vowels(buzz)
    assert vowels.pitch_hz == pytest.approx(pitch_hz, rel=0.02)

    def usual_pitch_hz(sound):
        sounds = [sound(np.random.default_rng(seed), vowels, 0.9, 9600) for seed in range(15)]
        return np.median([find_vowels(samples).pitch_hz for samples in sounds])

    assert usual_pitch_hz(hum) == pytest.approx(0.9 * pitch_hz, rel=0.12)
    if pitch_hz < 300:  # beyond this a laugh leaves the range that is searched
        assert usual_pitch_hz(laugh) > pitch_hz


def test_a_turn_of_any_length_is_delivered_within_it(mixer):
    rng = np.random.default_rng(0)
    for samples in (0, 1, 401, *rng.integers(4000, 80_000, 100)):
        (voice,) = mixer.voices.group(rng, 1)
        turn = deliver(rng, mixer.voices, voice, samples, whole=rng.random() < 0.5)
        assert len(turn) == samples
        assert np.isfinite(turn).all()
        assert samples < 4000 or 0.01 < turn.std() < 10


def test_rumble_does_not_count_towards_the_level_of_room_tone():
    tones = [room_tone(np.random.default_rng(seed)) for seed in range(20)]
    for tone in tones:
        in_band = waveform(spectrum(tone) * (abs(HZ - 2000) <= 1800))
        assert in_band.std() == pytest.approx(1, rel=0.02)
    assert max(tone.std() for tone in tones) > 10


def test_a_simulated_room_decays_as_asked():
    for seed in range(4):
        room = simulated_room(np.random.default_rng(seed))
        assert reverberation_time_s(waveform(room.positions[0])) == pytest.approx(
            room.rt60_s, rel=0.4
        )


def test_looping_wraps_any_number_of_times():
    for start, length in ((0, 3), (2, 1), (2, 2), (1, 9)):
        assert looped(np.arange(3), start, length).tolist() == [
            (start + i) % 3 for i in range(length)
        ]


@pytest.mark.parametrize("people", range(1, 11))
def test_a_group_has_its_people_and_none_talks_over_themselves(small_corpus, people):
    meetings = Corpus(small_corpus).meetings("test")
    turns = group_turns(np.random.default_rng(people), meetings, people, 900)
    assert {turn.speaker for turn in turns} == set(map(str, range(people)))
    for person in map(str, range(people)):
        times = [t for turn in turns if turn.speaker == person for t in (turn.start_s, turn.end_s)]
        assert times == sorted(times)


def test_rttm_is_read_as_saved_or_refused_by_line(tmp_path):
    line = "SPEAKER f 1 1.5 2 <NA> <NA> ann <NA> <NA>"
    (path := tmp_path / "f.rttm").write_bytes(f"\ufeff{line}\r\n\r\n".replace(" ", "\t").encode())
    assert read_turns(path) == [Turn("ann", 1.5, 3.5)]
    path.write_text(f"{line}\n{line.replace('1.5', '1,5')}")
    with pytest.raises(UsageError, match="line 2"):
        read_turns(path)
