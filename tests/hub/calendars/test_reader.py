"""Polling, with iCalendar files and URLs."""

import gzip
import os
import socket
import subprocess
import sys
import threading

import pytest
import requests

from edge_daemon.hub.calendars import download, ical
from tests.rig.calendars.feeds import calendar, event
from tests.rig.calendars.stand_ins import LocalServer, QuietHandler
from tests.rig.parts import NOON
from tests.rig.waiting import wait_for

HOUR, DAY = 3600, 86_400
AT_NOON = "DTSTART:20261231T120000Z", "DTEND:20261231T130000Z"
GOOD, BOOKED = calendar(event(*AT_NOON)), [(NOON, NOON + HOUR)]


class Feeds(QuietHandler):
    def do_GET(self):
        kind = self.path.split("/")[1]
        self.server.asked.append(self.path)
        if kind == "huge":
            body = gzip.compress(bytes(ical.MAX_MB * 1_000_000 + 1), 1)
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + body)
        elif kind == "short":
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 999\r\n\r\nBEGIN")
        elif kind == "moved":
            self.wfile.write(b"HTTP/1.0 302 Found\r\nLocation: /good/a%40b%2F\r\n\r\n")
        elif kind == "good":
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + GOOD.encode())
        elif kind.startswith("drips"):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + (b"\r\n" if kind == "drips" else b"Server: "))
            while not self.server.ended.wait(0.1):
                self.wfile.write(b"a")
        else:
            self.send_error(404)


@pytest.fixture
def feeds():
    server = LocalServer(Feeds)
    server.asked, server.ended = [], threading.Event()
    server.url = lambda kind: f"http://127.0.0.1:{server.server_port}/{kind}/hunter2.ics"
    yield server
    server.ended.set()
    server.stop()


@pytest.fixture
def radicale(tmp_path, stand_ins):
    """Its address, with TLS and a password."""
    certificate = tmp_path / "radicale.pem"
    stand_ins.ca.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificate)
    (tmp_path / "users").write_text("oak:hunter2@")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        host = f"127.0.0.1:{spare.getsockname()[1]}"
    (tmp_path / "radicale.ini").write_text(
        f"[server]\nhosts={host}\nssl=True\ncertificate={certificate}\nkey={certificate}\n"
        f"[auth]\ntype=htpasswd\nhtpasswd_filename={tmp_path}/users\nhtpasswd_encryption=plain\n"
        f"delay=0\n[storage]\nfilesystem_folder={tmp_path}/collections\n"
    )
    command = [sys.executable, "-m", "radicale", "--config", tmp_path / "radicale.ini"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("server ready" in line for line in server.stderr)
            yield host
        finally:
            server.kill()


@pytest.fixture
def published(radicale):
    url = f"://oak:hunter2%40@{radicale}/oak/room/"
    requests.put(f"https{url}", GOOD, headers={"Content-Type": "text/calendar"}).raise_for_status()
    return url


def test_radicale_is_read_by_webcal_and_from_a_secret_file(published, open_site, tmp_path):
    (tmp_path / "secrets").mkdir()
    (tmp_path / "secrets/elm").write_text(f"https{published}\r\n", encoding="utf-8-sig")
    wrong = published.replace("%40", "")
    site = open_site({"oak": f"webcal{published}", "elm": "secrets/elm", "ash": f"https{wrong}"})
    assert site.read().times("oak") == site.times("elm") == BOOKED
    assert "HTTP 401" in site.faults["ash"]


def test_a_secret_that_only_root_may_read_comes_from_systemd(
    feeds, open_site, tmp_path, monkeypatch
):
    (tmp_path / "secret_oak").write_text(feeds.url("good"))
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    monkeypatch.setenv("HUSHCOUNT_SECRETS", str(tmp_path / "secrets"))
    assert open_site({"oak": "secrets/oak"}).read().times() == BOOKED


def test_a_redirect_is_followed_with_its_escapes(feeds, open_site):
    assert open_site({"oak": feeds.url("moved")}).read().times() == BOOKED
    assert feeds.asked[-1] == "/good/a%40b%2F"


def test_each_unreadable_calendar_has_its_own_message(feeds, open_site, tmp_path, monkeypatch):
    monkeypatch.setattr(ical, "CPU_LIMIT_S", 1)
    endless = event("DTSTART:19700101T000000Z", "RRULE:FREQ=SECONDLY;UNTIL=99990101T000000Z")
    (tmp_path / "endless.ics").write_text(calendar(endless))
    with (tmp_path / "huge.ics").open("w") as file:
        file.truncate(21_000_000)
    os.mkfifo(tmp_path / "pipe")
    messages = {
        feeds.url("huge"): "over 20 MB",
        feeds.url("short"): "broke off",
        feeds.url("gone"): "HTTP 404",
        "https://[hunter2/": "URL is not valid",
        "ftp://127.0.0.1/hunter2": "must start with https",
        "127.0.0.1/hunter2.ics": "no file that the hub can find",
        "pipe": "no file that the hub can find",
        "huge.ics": "over 20 MB",
        "endless.ics": "repeats without end",
        "hub.yaml": "not iCalendar",
        "oak@example.org": "service is not set up",
    }
    site = open_site({f"r{at}": cell for at, cell in enumerate(messages)}).read()
    for at, message in enumerate(messages.values()):
        assert message in site.faults[f"r{at}"]
    assert not site.bookings


@pytest.mark.parametrize("kind", ["drips", "drips-headers"])
def test_a_server_that_drips_is_given_up(feeds, open_site, monkeypatch, kind):
    monkeypatch.setattr(download, "TIMEOUT_S", 0.5)
    assert "took over" in open_site({"oak": feeds.url(kind)}).read().faults["oak"]


def test_thirty_slow_calendars_delay_no_other(feeds, open_site, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT_S", 600)
    slow = {f"r{number}": feeds.url("drips") for number in range(30)}
    site = open_site(slow | {"oak": feeds.url("good")})
    wait_for(lambda: site.reader.run_if_due() or site.bookings)
    assert (site.times(), site.faults) == (BOOKED, {})


def test_30_days_are_read_at_first_and_an_outage_leaves_no_gap(open_site, tmp_path, caplog):
    (path := tmp_path / "oak.ics").write_text(GOOD)
    site = open_site({"oak": "oak.ics"}).read()
    assert site.spans["oak"] == (NOON - 30 * DAY, NOON + 2 * DAY)
    assert site.read(after_s=59).spans["oak"][0] == NOON - 30 * DAY
    assert site.read(after_s=1).spans["oak"][0] == NOON - DAY
    path.unlink()
    for _ in range(5):
        assert site.read(after_s=DAY).faults
    path.write_text(GOOD.replace("T13", "T14"))
    assert site.read(after_s=300).times() == [(NOON, NOON + 2 * HOUR)]
    assert len([record for record in caplog.records if record.name.startswith("edge_")]) == 2


def test_a_calendar_is_parsed_again_only_if_it_has_changed(open_site, tmp_path, monkeypatch):
    (path := tmp_path / "oak.ics").write_text(GOOD)
    site = open_site({"oak": "oak.ics"}).read()
    monkeypatch.setattr(sys, "executable", "/bin/false")
    path.write_text(GOOD.replace("DTSTAMP:2026", "DTSTAMP:2027"))
    assert site.read(after_s=60).times() == BOOKED
    path.write_text(calendar())
    assert "won't run" in site.read(after_s=60).faults["oak"]


def test_edits_to_the_list_are_followed_unless_they_break_it(open_site, tmp_path):
    (tmp_path / "good.ics").write_text(GOOD)
    site = open_site({"oak": "missing.ics", "elm": "missing.ics", "ash": ""}).read()
    assert site.rooms == {"oak", "elm"}
    site.list({"oak": "good.ics", "ash": "missing.ics"})
    assert (site.read().times(), site.rooms) == (BOOKED, {"oak", "ash"})
    site.list({"a/b": "good.ics", "": "good.ics"})
    assert site.read().rooms == {"oak", "ash"}


def test_an_exported_address_is_a_calendar_only_once_its_service_is_set_up(open_site, stand_ins):
    export = {"cells": {"oak@example.org": "Oak"}, "heading": "Identity,DisplayName"}
    assert open_site(**export).read().rooms == set()
    stand_ins.microsoft.book("oak@example.org", NOON, NOON + HOUR)
    assert open_site(**export, calendars=stand_ins.settings).read().times() == BOOKED
