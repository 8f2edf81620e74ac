import io
import os
import subprocess
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import soundfile

h5py = pytest.importorskip("h5py")

from edge_daemon.errors import UsageError
from edge_daemon.lab.corpus import Turn, read_mono, read_turns
from edge_daemon.lab.sources import fetching
from edge_daemon.lab.sources.manifest import MANIFEST, read_manifest
from tests.rig.sensor import hushcount

HEADINGS = "file\trepository\tcommit\tpath\tpart\tstart_s\tseconds\n"


class Host(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if "busy" in self.path and self.server.asked.count(self.path) == 1:
            self.send_error(429)
        else:
            super().do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def host(tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Host, directory=tmp_path))
    server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
    server.files = tmp_path / "owner/name/raw/abc"
    server.files.mkdir(parents=True)
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.shutdown()
    server.server_close()


def manifest(folder, *rows, repository="owner/name"):
    lines = [(file, repository, "abc", *rest, "", "", "")[:7] for file, *rest in rows]
    (path := folder / "manifest.tsv").write_text(
        HEADINGS + "".join("\t".join(line) + "\n" for line in lines)
    )
    return path


def tone(hz, seconds, rate):
    return 0.3 * np.sin(2 * np.pi * hz * np.arange(int(seconds * rate)) / rate)


def pitch_hz(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * 16_000 / len(samples)


def test_each_kind_of_source_is_laid_out_and_only_what_failed_is_fetched_again(host, tmp_path):
    soundfile.write(host.files / "a b#1.mp3", tone(440, 3, 44_100), 44_100)
    first, second = tone(300, 2, 8000), np.zeros(16_000)
    call = np.column_stack([np.append(first, second), np.append(second, first)])
    soundfile.write(host.files / "call.wav", call, 8000)
    (host.files / "all.txt").write_text("u1 HELLO THERE\nu2 GOODBYE\n")
    line = "SPEAKER {} 1 {} 4 <NA> <NA> ann <NA> <NA>\n"
    (host.files / "all.rttm").write_text(line.format("m", 8) + line.format("other", 11))
    with h5py.File(host.files / "room.sofa", "w") as sofa:
        sofa["SourcePosition"], sofa["Data.SamplingRate"] = [[0, 0, 1], [-90, 0, 1]], [16_000]
        sofa["Data.IR"] = np.eye(4, 100).reshape(2, 2, 100) / 2
    listed = manifest(
        tmp_path,
        ("noise/train/cut.opus", "a b#1.mp3", "", "", "2"),
        ("noise/train/short.opus", "a b#1.mp3", "", "", "0.25"),
        ("arrays/test/both.flac", "call.wav"),
        ("meetings-validation/call.rttm", "call.wav"),
        ("speech/test/s/u2.txt", "all.txt", "u2"),
        ("meetings/m.rttm", "all.rttm", "m", "10", "30"),
        ("rooms/test/left.flac", "room.sofa", "270"),
        ("noise/test/late.opus", "late.wav"),
        ("noise/test/text.opus", "all.txt"),
    )
    root = tmp_path / "corpus"
    result = hushcount("corpus", root, "--manifest", listed, "--mirror", host.url)
    assert result.returncode == 1
    assert "2 of 9 files are missing" in result.stderr
    assert "404" in result.stdout
    assert "not audio" in result.stdout
    cut = read_mono(root / "noise/train/cut.opus")
    assert (len(cut), pitch_hz(cut)) == (32_000, 440)
    assert len(read_mono(root / "noise/train/short.opus")) == 4000
    assert soundfile.info(root / "arrays/test/both.flac").channels == 2
    sides = read_turns(root / "meetings-validation/call.rttm")
    assert [(t.speaker, round(t.start_s, 1), round(t.end_s, 1)) for t in sides] == [
        ("side1", 0, 2),
        ("side2", 2, 4),
    ]
    assert (root / "speech/test/s/u2.txt").read_text() == "GOODBYE\n"
    assert read_turns(root / "meetings/m.rttm") == [Turn("ann", 0, 2)]
    assert read_mono(root / "rooms/test/left.flac").argmax() == 2

    soundfile.write(host.files / "late.wav", tone(200, 1, 16_000), 16_000)
    host.asked.clear()
    assert list(fetching.lay_out(read_manifest(listed), root, host.url)) == ["noise/test/text.opus"]
    assert sorted(path.rpartition("/")[2] for path in host.asked) == ["all.txt", "late.wav"]


def test_a_busy_host_is_asked_again(host, tmp_path, monkeypatch):
    monkeypatch.setattr(fetching.time, "sleep", lambda _: None)
    (host.files / "busy.txt").write_text("u1 HELLO\n")
    entries = read_manifest(manifest(tmp_path, ("a.txt", "busy.txt", "u1")))
    assert fetching.lay_out(entries, tmp_path / "corpus", host.url) == {}
    assert len(host.asked) == 2


def test_a_sound_is_taken_from_a_zip_file_in_a_debian_package(tmp_path, monkeypatch):
    (tree := tmp_path / "tree/DEBIAN").mkdir(parents=True, mode=0o755)
    (tree / "control").write_text("Package: sounds\nVersion: 1\nArchitecture: all\n")
    soundfile.write(wav := io.BytesIO(), tone(500, 1, 16_000), 16_000, format="WAV")
    with zipfile.ZipFile(tree.with_name("all.pk3"), "w") as archive:
        archive.writestr("pump.wav", wav.getvalue())
    subprocess.run(["dpkg-deb", "-b", tree.parent, tmp_path / "sounds=abc"], check=True)
    (apt := tmp_path / "apt-get").write_text(f'#!/bin/sh\ncp "{tmp_path}/$3" .\n')
    apt.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    row = ("noise/train/pump.opus", "all.pk3:pump.wav")
    for package, reasons in (("gone", 1), ("sounds", 0)):
        entries = read_manifest(manifest(tmp_path, row, repository=f"Debian:{package}"))
        assert len(fetching.lay_out(entries, tmp_path / "corpus", "")) == reasons
    assert pitch_hz(read_mono(tmp_path / "corpus" / row[0])) == 500


@pytest.mark.parametrize("row", [("../out.txt", "a"), ("/out.txt", "a"), ("a.txt", "a", "", "1,5")])
def test_a_manifest_row_that_is_wrong_or_leaves_the_folder_is_refused_by_line(tmp_path, row):
    with pytest.raises(UsageError, match="line 3"):
        read_manifest(manifest(tmp_path, ("fine.txt", "a"), row))


def test_the_shipped_manifest_lists_exactly_the_corpus(corpus):
    held = {
        str(path.relative_to(corpus))
        for path in corpus.glob("*/**/*.*")
        if path.suffix != ".tsv" and path.is_file()
    }
    assert {entry.file for entry in read_manifest(MANIFEST)} == held
