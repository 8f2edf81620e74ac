from functools import partial

import numpy as np
import pytest

pytest.importorskip("torch")

from edge_daemon.errors import UsageError
from edge_daemon.lab.corpus import Corpus, Turn, read_turns
from edge_daemon.lab.scenes import faults
from edge_daemon.lab.scenes.delivery import deliver, whispered
from edge_daemon.lab.scenes.groups import group_turns
from edge_daemon.lab.scenes.mixer import Mixer
from edge_daemon.lab.scenes.rooms import reverberation_time_s, simulated_room
from edge_daemon.lab.scenes.scene import Acoustics
from edge_daemon.lab.scenes.signals import HZ, SCENE, SECONDS, looped, spectrum, waveform, white
from edge_daemon.lab.scenes.synthesis import room_tone
from edge_daemon.lab.scenes.turns import count_talkers, excerpt, hand_over, question_and_answer
from edge_daemon.lab.scenes.voices import Reader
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
    near_crowd = partial(mixer.crowd, far=False)
    labels = {mixer.empty: 0, mixer.behind_wall: 0, mixer.loudspeaker: 0, near_crowd: 10}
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
        turn = deliver(rng, Reader(rng, mixer.voices, voice), samples, whole=rng.random() < 0.5)
        assert len(turn) == samples
        assert np.isfinite(turn).all()
        assert samples < 4000 or 0.01 < turn.std() < 10


def test_a_hand_over_never_overlaps_and_one_voice_has_two_turns_too(mixer):
    rng = np.random.default_rng(0)
    for people in (1, 2, 3) * 20:
        turns = hand_over(rng, people)
        times = [time for turn in turns for time in (turn.start_s, turn.end_s)]
        assert times == sorted(times)
        assert people == 3 or (len(turns), count_talkers(turns)) == (2, people)
    seats = [seat for _ in range(10) for seat in mixer.handover(rng).seats]
    assert {(seat.level_db, seat.position) for seat in seats} == {(0, 0)}


def test_a_window_of_a_call_holds_two_talkers_or_often_just_one():
    rng = np.random.default_rng(0)
    shares = np.bincount([count_talkers(question_and_answer(rng)) for _ in range(500)]) / 500
    assert shares[1:] == pytest.approx([0.3, 0.7], abs=0.1)


def test_a_reader_goes_on_where_it_stopped(mixer):
    (voice,) = mixer.voices.group(np.random.default_rng(0), 1)
    whole, parts = (Reader(np.random.default_rng(1), mixer.voices, voice) for _ in range(2))
    assert np.array_equal(whole.read(9000), np.append(parts.read(4000), parts.read(5000)))


def test_a_whisper_keeps_the_rhythm_and_loses_the_pitch():
    voice = sum(np.sin(2 * np.pi * k * 125 * SECONDS) for k in range(1, 30)) * (SECONDS < 2.5)
    whisper = whispered(np.random.default_rng(0), voice.astype(np.float32))
    assert whisper[:39_000].std() > 30 * whisper[41_000:80_000].std()
    assert abs(np.corrcoef(whisper[:30_000], whisper[128:30_128])[0, 1]) < 0.1


def test_suppression_lowers_steady_noise_and_keeps_what_stands_out_of_it():
    for rng in map(np.random.default_rng, range(5)):
        tone = 10 * np.sin(2 * np.pi * 1000 * SECONDS) * (SECONDS < 1)
        heard = faults.suppression(rng, white(rng) + tone)
        assert heard[2000:15_000] == pytest.approx(tone[2000:15_000], abs=3)
        assert heard[SCENE // 2 :].std() < 0.75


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
