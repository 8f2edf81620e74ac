import io
import re
import socket
import struct
import subprocess
import sys
from contextlib import closing

import av
import numpy as np
import pytest
import soundfile

from edge_daemon.ear.recording import Recording, SampledRecording
from edge_daemon.errors import HushcountError
from tests.rig.parts import room

RATE = 16_000
TALK = room(1, 12)


class Pipe(io.BytesIO):
    """An encoder can't go back to fill in a length."""

    def seekable(self):
        return False


def encoded(container, codec, file=None, **options):
    file = file or io.BytesIO()
    with av.open(file, "w", container, container_options=options) as out:
        stream = out.add_stream(codec, RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(TALK[None], "flt", "mono")
        frame.rate = RATE
        out.mux([*stream.encode(frame), *stream.encode()])
    return file.getvalue()


WAV = encoded("wav", "pcm_s16le", fflags="bitexact")
WHOLE = {
    "wav": WAV,
    "flac": encoded("flac", "flac"),
    "mp3": encoded("mp3", "mp3"),
    "opus": encoded("ogg", "libopus"),
}


def read_all(tmp_path, content):
    (path := tmp_path / "recording").write_bytes(content)
    with closing(Recording(path)) as recording:
        rate, pieces = recording.format.rate, []
        while recording.begin_window():
            window = np.zeros((5 * rate, 1), np.float32)
            if not (arrived := recording.read(window)):
                return np.concatenate(pieces)[:, 0], rate
            pieces.append(window[:arrived])


@pytest.mark.parametrize(
    ("content", "seconds"),
    [
        (WHOLE["opus"] * 3, 36),
        (WHOLE["mp3"] * 2, 24),
        (encoded("mp3", "mp3", Pipe()), 12),
        (encoded("flac", "flac", Pipe()), 12),
        (encoded("wav", "pcm_s16le", Pipe()), 12),
        (WAV[:40] + bytes(4) + WAV[44:], 12),
        (WAV[:40] + (6 * RATE).to_bytes(4, "little") + WAV[44:], 12),
        (encoded("ipod", "aac"), 12),
    ],
    ids=[
        "joined ogg",
        "joined mp3",
        "piped mp3",
        "piped flac",
        "piped wav",
        "zero",
        "stale",
        "m4a",
    ],
)
def test_a_file_is_read_to_its_real_end(tmp_path, content, seconds):
    samples, rate = read_all(tmp_path, content)
    assert len(samples) / rate == pytest.approx(seconds, abs=0.25)


@pytest.mark.parametrize("kind", ["WAV", "FLAC"])
def test_tags_that_are_not_utf_8_do_not_stop_a_file_from_being_read(tmp_path, kind):
    with soundfile.SoundFile(file := io.BytesIO(), "w", RATE, 1, format=kind) as tagged:
        tagged.title = "Reunion"
        tagged.write(TALK)
    latin_1 = file.getvalue().replace(b"Reunion", "Réunion".encode("latin-1"))
    assert latin_1 != file.getvalue()
    assert read_all(tmp_path, latin_1)[0] == pytest.approx(TALK, abs=1e-4)


def test_a_tag_after_the_samples_is_not_sound(tmp_path):
    tag = b"LIST" + (40_000).to_bytes(4, "little") + b"x" * 40_000
    assert read_all(tmp_path, WAV + tag)[0] == pytest.approx(TALK, abs=1e-4)


@pytest.mark.parametrize("kind", WHOLE)
def test_a_file_that_is_cut_off_says_so(tmp_path, kind):
    with pytest.raises(HushcountError, match=r"cut off or damaged: [5-7].* s could be read"):
        read_all(tmp_path, WHOLE[kind][: len(WHOLE[kind]) * 6 // 10])


def vorbis():
    soundfile.write(file := io.BytesIO(), TALK, RATE, format="OGG")
    return file.getvalue()


COMPRESSED = {
    "mp3": WHOLE["mp3"],
    "piped mp3": encoded("mp3", "mp3", Pipe()),
    "joined mp3": WHOLE["mp3"] * 2,
    "piped flac": encoded("flac", "flac", Pipe()),
    "joined opus": WHOLE["opus"] * 2,
    "joined vorbis": vorbis() * 2,
    "piped webm": encoded("webm", "libopus", Pipe()),
    "aac": encoded("adts", "aac"),
    "wavpack": encoded("wv", "wavpack"),
}
NOISE = np.random.default_rng(0).bytes(200_000)


@pytest.mark.parametrize("kind", COMPRESSED)
def test_a_damaged_stretch_in_the_middle_ends_the_file_with_an_error(tmp_path, kind):
    content = COMPRESSED[kind]
    samples, rate = read_all(tmp_path, content)
    start, length = len(content) * 4 // 10, len(content) // 20
    for filling in (bytes(length), b"\xff" * length, NOISE[:length], b""):
        with pytest.raises(HushcountError, match="cut off or damaged") as error:
            read_all(tmp_path, content[:start] + filling + content[start + length :])
        read_s = float(re.search(r"([\d.]+) s could be read", str(error.value))[1])
        assert 0.25 < read_s / (len(samples) / rate) < 0.5


def test_an_mp3_whose_end_was_never_written_says_so(tmp_path):
    content = WHOLE["mp3"]
    with pytest.raises(HushcountError, match="cut off or damaged"):
        read_all(tmp_path, content[: len(content) // 3].ljust(len(content), b"\0"))


def test_tags_pictures_and_padding_in_joined_mp3s_are_not_damage(tmp_path):
    picture = NOISE[: 3 << 14]
    id3 = b"ID3\3\0\0\0\3\0\0" + picture
    ape_mark = b"APETAGEX" + struct.pack("<II16x", 2000, len(picture) + 32)
    ends = ape_mark + picture + ape_mark + b"TAG" + b"x" * 125 + bytes(500)
    samples, rate = read_all(tmp_path, (id3 + COMPRESSED["piped mp3"] + ends) * 2)
    assert len(samples) / rate == pytest.approx(24, abs=0.4)


def test_damage_just_before_the_join_of_two_oggs_is_found(tmp_path):
    with pytest.raises(HushcountError, match=r"damaged: 1[01].* s could be read"):
        read_all(tmp_path, WHOLE["opus"][:-1000] + bytes(1000) + WHOLE["opus"])


def test_a_recorder_that_paused_did_no_damage(tmp_path):
    with (
        av.open(io.BytesIO(WHOLE["opus"])) as source,
        av.open(file := Pipe(), "w", "webm") as out,
    ):
        stream = out.add_stream_from_template(source.streams.audio[0])
        for number, packet in enumerate(list(source.demux())[:-1]):
            packet.pts = packet.dts = packet.pts + 48_000 * (number // 200)
            packet.stream = stream
            out.mux(packet)
    samples, rate = read_all(tmp_path, file.getvalue())
    assert len(samples) / rate == pytest.approx(12, abs=0.25)


def test_a_sampled_recording_plays_on_between_windows(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", np.column_stack([TALK, -TALK]), RATE, "FLOAT")
    window = np.zeros((2 * RATE, 2), np.float32)
    with closing(SampledRecording(path, 4.5, first_window=1)) as recording:
        for start in (72_000, 144_000):
            recording.begin_window()
            recording.read(window)
            assert np.array_equal(window[:, 1], -TALK[start : start + len(window)])
        recording.begin_window()
        assert (recording.read(window), recording.played_s) == (0, 12)


def test_a_playlist_leads_to_no_other_file_and_no_server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.mp3").write_bytes(WHOLE["mp3"])
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.mp3"
        hls = "#EXTM3U\n#EXT-X-TARGETDURATION:12\n#EXTINF:12,\n{}\n#EXT-X-ENDLIST\n"
        for playlist in (
            "ffconcat version 1.0\nfile a.mp3\n",
            hls.format("a.mp3"),
            hls.format(url),
        ):
            with pytest.raises(HushcountError, match="not audio"):
                read_all(tmp_path, playlist.encode())
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_dash_is_standard_input():
    def count(content):
        command = [sys.executable, "-m", "edge_daemon", "count", "-"]
        return subprocess.run(command, input=content, capture_output=True)

    assert count(WHOLE["mp3"]).stdout.count(b"1 talking") == 3
    assert b"Name its file" in count(encoded("ipod", "aac")).stderr
