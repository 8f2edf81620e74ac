"""Microsoft 365 and Google Workspace, against their stand-ins."""

import bisect
import json
import threading

import pytest

from edge_daemon.hub.calendars import cloud
from edge_daemon.hub.calendars.booking import CalendarError
from tests.rig.calendars.service import TITLE
from tests.rig.parts import NOON

OAK, HOUR, DAY = "oak@example.org", 3600, 86_400
MIDNIGHT_UTC = NOON + 12 * HOUR


@pytest.fixture(params=["microsoft", "google"])
def name(request):
    return request.param


@pytest.fixture
def service(name, stand_ins):
    getattr(stand_ins, name).rooms[OAK] = []
    return getattr(stand_ins, name)


@pytest.fixture
def site(name, stand_ins, open_site):
    return open_site({"oak": OAK}, {name: stand_ins.settings[name]})


def only(name):
    return pytest.mark.parametrize("name", [name])


def release(site, booking, still_wanted=lambda: True):
    return site.reader.release("oak", booking, "Nobody came.", still_wanted).result()


def test_only_events_that_block_the_room_are_bookings(service, site):
    service.book(OAK, NOON - 29 * DAY, NOON - 29 * DAY + HOUR)
    service.book(OAK, NOON - 31 * DAY, NOON - 31 * DAY + HOUR)
    service.book(OAK, NOON, NOON + HOUR, series="weekly")
    for why in ("cancelled", "declined", "free"):
        service.book(OAK, NOON + HOUR, NOON + 2 * HOUR, **{why: True})
    assert site.read().times() == [(NOON - 29 * DAY, NOON - 29 * DAY + HOUR), (NOON, NOON + HOUR)]


def test_an_all_day_booking_runs_from_the_sites_own_midnight(service, site):
    service.book(OAK, MIDNIGHT_UTC, MIDNIGHT_UTC + DAY, all_day=True)
    assert site.read().times() == [(MIDNIGHT_UTC - HOUR, MIDNIGHT_UTC + DAY - HOUR)]
    assert site.bookings["oak"][0].all_day


def test_the_service_is_asked_for_no_title_and_no_address(service, site):
    service.book(OAK, NOON, NOON + HOUR)
    assert release(site, site.read().bookings["oak"][0])
    service.book(OAK, NOON, NOON + HOUR)
    replies = json.dumps([service.answer(asked) for asked in list(service.requests[:2])])
    assert "dateTime" in replies
    assert TITLE not in replies and "@" not in replies


def test_every_page_is_read_though_one_is_throttled(service, site):
    service.page_size = 2
    times = [(NOON + hour * HOUR, NOON + (hour + 1) * HOUR) for hour in range(5)]
    for start, end in times:
        service.book(OAK, start, end)
    service.next_replies = [None, (429, {"Retry-After": "1"}, {})]
    assert site.read().times() == times
    assert len(service.requests) == 4


def test_a_long_retry_after_is_kept_to(service, site):
    service.next_replies = [(429, {"Retry-After": "600"}, {})]
    assert "busy" in site.read().read(after_s=599).faults["oak"]
    assert len(service.requests) == 1
    assert site.read(after_s=1).times() == []


@only("google")
def test_googles_403_for_too_many_requests_is_not_taken_for_a_refusal(service, site):
    service.next_replies = [service.refusal(403, "rateLimitExceeded").reply]
    assert site.read().times() == []


def test_a_token_is_kept_until_it_expires_or_is_revoked(service, site):
    site.read().read(after_s=60)
    assert service.sign_ins == 1
    assert site.read(after_s=2 * HOUR).times() == []
    service.revoke_tokens()
    assert site.read(after_s=60).times() == []
    assert service.sign_ins == 3


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((500, {}, {"error": TITLE}), "fault is at its end"),
        ((404, {}, {"error": OAK}), "Check the room's address"),
        ((200, {}, f"<html>{TITLE}".encode()), "not as expected"),
        ((200, {}, {}), "not as expected"),
        ((200, {}, dict.fromkeys(("value", "items"), ({"start": TITLE},))), "not as expected"),
        ((200, {}, b" " * 5_000_001), "over 5 MB"),
        ((200, {}, dict.fromkeys(("value", "items"), [{}] * 5001)), "over 5000 bookings"),
    ],
)
def test_a_bad_answer_is_a_fault_and_never_an_empty_calendar(service, site, reply, message):
    service.next_replies = [reply]
    assert message in site.read().faults["oak"]
    assert not site.bookings


def test_pages_without_end_are_refused(service, site, monkeypatch):
    monkeypatch.setattr(cloud, "_MAX_PAGES", 3)
    service.page_size = 1
    for hour in range(5):
        service.book(OAK, NOON + hour * HOUR, NOON + (hour + 1) * HOUR)
    assert "without end" in site.read().faults["oak"]
    assert len(service.requests) == 3


@only("microsoft")
def test_the_token_follows_no_link_to_another_server(service, site):
    service.next_replies = [(200, {}, {"value": [], "@odata.nextLink": "https://127.0.0.1/"})]
    assert "another server" in site.read().faults["oak"]


@only("microsoft")
def test_graphs_windows_names_for_zones_are_understood(service, site):
    start, end = (
        {"dateTime": f"2026-12-31T{hour}:00:00.0000000", "timeZone": "Pacific Standard Time"}
        for hour in ("04", "05")
    )
    service.next_replies = [(200, {}, {"value": [{"start": start, "end": end, "isAllDay": False}]})]
    assert site.read().times() == [(NOON, NOON + HOUR)]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("microsoft", {"tenant": "other.example.org"}, "calendars.microsoft.tenant"),
        ("microsoft", {"client_id": "other"}, "AADSTS700016"),
        ("microsoft", {"secret_file": "missing"}, "Can't read calendars.microsoft.secret_file"),
        ("google", {"act_as": "other@people.example.org"}, "Google refused"),
        ("google", {"key_file": "microsoft"}, "service account's JSON key"),
        ("google", {"key_file": "missing"}, "Can't read calendars.google.key_file"),
    ],
)
def test_a_wrong_setting_is_named(stand_ins, open_site, name, change, message):
    site = open_site({"oak": OAK}, {name: stand_ins.settings[name] | change})
    assert message in site.read().faults["oak"]


@only("microsoft")
def test_a_mended_secret_needs_no_restart(service, site, tmp_path):
    secret = (tmp_path / "microsoft").read_text()
    (tmp_path / "microsoft").write_text("hunter2")
    assert "AADSTS7000215" in site.read().faults["oak"]
    (tmp_path / "microsoft").write_text(secret)
    assert site.read(after_s=10).times() == []


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_a_certificate_is_trusted_only_once_its_ca_is_named(
    service, site, monkeypatch, tmp_path, variable
):
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    assert "no certificate that the hub trusts" in site.read().faults["oak"]
    monkeypatch.setenv(variable, str(tmp_path / "ca.pem"))
    assert site.read(after_s=10).times() == []


def test_with_both_services_each_address_goes_to_its_own(stand_ins, open_site):
    elm = "c_1@resource.calendar.google.com"
    stand_ins.microsoft.book(OAK, NOON, NOON + 1)
    stand_ins.google.book(elm, NOON, NOON + 2)
    site = open_site({"oak": OAK, "elm": elm}, stand_ins.settings).read()
    assert (site.times("oak"), site.times("elm")) == ([(NOON, NOON + 1)], [(NOON, NOON + 2)])


def test_releasing_declines_one_occurrence_once_with_the_note(service, site):
    today, tomorrow = (service.book(OAK, at, at + HOUR, series="s") for at in (NOON, NOON + DAY))
    booking = site.read().bookings["oak"][0]
    assert release(site, booking)
    assert (today.declined, today.note, tomorrow.declined) == (True, "Nobody came.", False)
    assert site.read().times() == [(NOON + DAY, NOON + DAY + HOUR)]
    assert not release(site, booking)


@pytest.mark.parametrize("change", [{"start": NOON + 900}, {"end": NOON + 60}, {"cancelled": True}])
def test_a_booking_that_changed_since_it_was_read_is_kept(service, site, change):
    meeting = service.book(OAK, NOON, NOON + HOUR)
    booking = site.read().bookings["oak"][0]
    vars(meeting).update(change)
    assert not release(site, booking)
    assert {request.method for request in service.requests} == {"GET"}


def test_all_day_bookings_and_the_rooms_own_are_never_released(service, site):
    service.book(OAK, MIDNIGHT_UTC - DAY, MIDNIGHT_UTC, all_day=True)
    service.book(OAK, NOON, NOON + HOUR, rooms_own=True)
    assert [release(site, booking) for booking in site.read().bookings["oak"]] == [False, False]
    assert len(service.requests) == 1


@only("microsoft")
def test_a_booking_whose_organiser_would_get_no_note_is_never_released(service, site):
    service.book(OAK, NOON, NOON + HOUR, wants_responses=False)
    assert site.read().bookings["oak"][0].release_id is None


def test_somebody_who_comes_while_a_release_is_throttled_keeps_the_room(service, site):
    meeting = service.book(OAK, NOON, NOON + HOUR)
    booking = site.read().bookings["oak"][0]
    service.next_replies = [None, (429, {"Retry-After": "1"}, {})]
    answers = [True, False]
    assert not release(site, booking, lambda: answers.pop(0))
    assert not answers and not meeting.declined


def test_the_least_permission_reads_and_names_what_releasing_needs(name, service, site):
    service.permission, service.role = "Calendars.ReadBasic.All", "reader"
    service.book(OAK, NOON, NOON + HOUR)
    needed = {"microsoft": "Calendars.ReadWrite", "google": "act_as"}[name]
    with pytest.raises(CalendarError, match=needed):
        release(site, site.read().bookings["oak"][0])


def test_a_thousand_rooms_stay_within_the_limits_even_if_300_are_released_at_once(
    name, service, stand_ins, open_site, monkeypatch
):
    stand_ins.skip_the_sockets(monkeypatch)
    cells = {f"r{number}": f"r{number}@example.org" for number in range(1000)}
    for address in cells.values():
        service.book(address, NOON, NOON + HOUR)
    site = open_site(cells, {name: stand_ins.settings[name]})
    for _ in range(200):
        site.read(after_s=1)
    assert len(site.bookings) == 1000
    rooms = list(cells)[:300]
    results = [site.reader.release(r, site.bookings[r][0], "Empty.", lambda: True) for r in rooms]
    for _ in range(130):
        for thread in threading.enumerate():  # or the simulated clock would outrun the releases
            if thread.name == "calendar":
                thread.join()
        site.read(after_s=1)
    assert all(result.result(timeout=30) for result in results)
    times = sorted(request.at for request in service.requests)
    busiest_minute = max(bisect.bisect(times, at + 60) - index for index, at in enumerate(times))
    assert 300 < busiest_minute < 450
    assert (service.throttled, service.sign_ins, site.faults) == (0, 1 + (name == "google"), {})
