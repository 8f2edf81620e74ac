"""What the pages say of one building: forty rooms on ten floors, with a week behind them."""

import csv
import re
import shlex
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from edge_daemon.config.layout import CONFIG_DIR, config_file
from edge_daemon.host.clock import SimulatedClock
from edge_daemon.hub.history.database import HistoryFailed
from edge_daemon.hub.history.store import History
from edge_daemon.messages.state import Basis, Occupancy, State
from edge_daemon.messages.status import Availability, Heartbeat
from edge_daemon.messages.summary import Summary
from tests.rig.broker import Mosquitto
from tests.rig.browser import PHONE, WALL, expect, fits, go, row, tile
from tests.rig.hub import HubThread, greeting, state, topic, write_hub_config
from tests.rig.parts import NOON, need_programs
from tests.rig.waiting import wait_for

ZONE = ZoneInfo("Europe/Berlin")
LONG = "Executive conference and video meeting room, north wing, "
IDLE = [f"Idle {letter}" for letter in "ABCDEFG"]
NAMED = [
    *("Zürich", "Club", "Patchy", "Almost", "Exactly", f"{LONG}east", f"{LONG}west", *IDLE),
    *("Array", "Microphone", "Study", "Left", "Paused", "Killed", "Late", "Anna's $room"),
]
NAMES = NAMED + [f"Room {number}" for number in range(len(NAMED), 40)]
QUARTERS = [datetime.fromtimestamp(NOON - 900 * back, ZONE) for back in range(7 * 96, 0, -1)]
WEEK = [quarter for quarter in QUARTERS if quarter.day >= 25]
WORKING = [quarter for quarter in WEEK if quarter.weekday() < 5 and 8 <= quarter.hour < 18]


def send(hub, room, *messages, retained=False):
    for message in messages:
        hub.hub.site.take(topic(room, type(message)), message.encode(), retained)


def summary(quarter, in_use_s=0, heard_s=900, basis=None):
    start, used, heard = quarter.timestamp(), in_use_s / 60, heard_s / 60
    peak = 0 if not in_use_s else 1 if basis == Basis.PRESENCE else 2
    bases = {f"minutes_{each}": used * (each == basis) for each in Basis if basis}
    mean = peak * used / heard
    return Summary(start, start + 900, mean, peak, used, heard, used, heard, peak, **bases)


def send_the_week(hub):
    for quarter in WEEK:
        send(hub, "Club", summary(quarter, 900 * (19 <= quarter.hour + quarter.minute / 60 < 22.5)))
        if quarter.day == 30:
            send(hub, "Patchy", summary(quarter, heard_s=20))
    for at, quarter in enumerate(WORKING):
        # A tenth of the 180 quarters, and 65 s less.
        send(hub, "Exactly", summary(quarter, 900 * (at < 18)))
        send(hub, "Almost", summary(quarter, 835 if at == 0 else 900 * (at < 18)))
        # Its array fails for an hour, and it is used for quiet work more than for meetings.
        basis = Basis.VOICES if at < 4 else Basis.SEATS if at < 60 else Basis.PRESENCE
        send(hub, "Array", summary(quarter, 900, basis=basis))
        send(hub, "Microphone", summary(quarter, 900, basis=Basis.VOICES))
        send(hub, "Study", summary(quarter, 900, basis=Basis.PRESENCE))
        for room in IDLE:
            send(hub, room, summary(quarter))


def send_the_present(hub, clock):
    send(hub, "Killed", *greeting(reason="paused"), retained=True)
    send(hub, "Paused", *greeting(), state(0, NOON), *greeting(reason="paused"))
    for _ in range(2):
        clock.sleep(5)
        send(hub, "Late", *greeting(), state(0, clock.wall() - 3 * 86_400))
    now = clock.wall()
    send(hub, "Paused", Heartbeat(now))
    send(hub, "Zürich", *greeting(), state(0, now))
    send(hub, "Array", *greeting(), state(5, now, basis=Basis.SEATS))
    send(hub, "Microphone", *greeting(), state(3, now, basis=Basis.VOICES))
    send(hub, "Left", *greeting(), state(4, now, silent_minutes=6, basis=Basis.SEATS))
    working = Occupancy(1, 1, None, True, 40, True, Basis.PRESENCE)
    send(hub, "Study", *greeting(), State(now, 0, working))
    send(hub, "Study", replace(greeting()[0], faults=("motion_stuck",)))


@pytest.fixture(scope="module")
def tower(tmp_path_factory):
    need_programs("mosquitto")
    broker = Mosquitto(folder := tmp_path_factory.mktemp("tower")).start()
    rows = [f'"{name}",{1 + at // 4},{(4, 6, 8, 12)[at % 4]}' for at, name in enumerate(NAMES)]
    config = write_hub_config(folder, broker.port, "\n".join(["room,floor,capacity", *rows]))
    hub = HubThread(config, clock := SimulatedClock(NOON))
    try:
        hub.wait_subscribed(broker.subscribe("unused").client)
        send_the_week(hub)
        send(hub, "Zürich", summary(WORKING[-1]))
        wait_for(lambda: hub.get("use", room="Zürich")["rooms"][0]["hours_heard"])
        send_the_present(hub, clock)
        yield hub
    finally:
        hub.stop()
        broker.stop()


@pytest.fixture
def open_page(tower, visit):
    return lambda address, *more: visit(f"{tower.url}#/{address}", *more)


def names(page):
    return page.locator(".tile .name b")


def figure(page, name):
    return page.locator(".figure", has_text=re.compile(f"^{name}"))


def test_now_says_who_is_there_only_as_far_as_the_sensor_knows(open_page):
    page = open_page("now")
    expect(tile(page, "Array")).to_contain_text(re.compile(r"In use 54–6 people"))
    expect(tile(page, "Microphone")).to_contain_text(re.compile(r"In use 3\+At least 3 people"))
    expect(tile(page, "Study")).to_contain_text(re.compile(r"In use Somebody is there$"))
    expect(tile(page, "Left")).to_contain_text(re.compile(r"Just used No sign of anybody now$"))
    expect(page.locator(".note")).to_contain_text("also shows that a silent person is there")


def test_a_report_says_what_its_group_sizes_rest_on(tower, open_page):
    page = open_page("use")
    for room, typical, verdict in (
        ("Array", "2", "Too big"),
        ("Exactly", "2", "Too big"),  # no basis, as from release 0.3.0
        ("Microphone", "at least 2", "Size can't be judged: one microphone"),
        ("Study", "–", "Size can't be judged: people not counted"),
    ):
        cells = page.locator("tbody tr", has=page.get_by_role("link", name=room))
        expect(cells.locator("[data-label=Typical]")).to_have_text(typical)
        expect(cells).to_contain_text(verdict)
    for room, told in (("Microphone", "at least 2 people"), ("Study", "nobody counted")):
        page.goto(f"{tower.url}#/room?room={room}")
        expect(page.locator(".spells")).to_contain_text(f"08:00–13:00 5.0 h in use, {told}")
        expect(figure(page, "In use")).to_contain_text("45.0 h")


def test_a_room_that_is_busy_in_the_evenings_is_not_called_unused(open_page):
    page = open_page("room?room=Club")
    expect(figure(page, "In use, last 7 days")).to_contain_text("21.0 h0.0 h in working hours")
    expect(page.locator(".findings")).to_have_text("Used mostly outside working hours")
    go(page, "Use")
    expect(page.locator(".halves .card").first).to_contain_text("Mon–Fri, 08:00–18:00")
    go(page, "Idle A")
    expect(page.locator(".findings")).to_contain_text("Rarely used in working hours")


def test_a_day_that_was_hardly_heard_is_drawn_so(open_page):
    page = open_page("room?room=Patchy&date=2026-12-30")
    expect(page.locator(".spells")).to_have_text("00:00–24:00 heard for only 32\u00a0min")
    expect(page.locator(".columns .gap")).to_have_count(96)
    gap, column = (page.locator(part).first.bounding_box() for part in (".gap", ".columns div"))
    assert gap["height"] / column["height"] == pytest.approx(880 / 900, abs=0.01)
    expect(page.locator(".heat td.partly")).to_have_count(24)
    expect(page.locator(".heat td.heat0")).to_have_count(0)


def test_a_share_agrees_with_its_verdict(open_page):
    page = open_page("use")
    expect(row(page, "Almost")).to_contain_text(re.compile(r"Rarely used.*9\.9%"))
    expect(row(page, "Exactly").locator(".meter")).to_have_text("10%")
    expect(row(page, "Exactly")).not_to_contain_text("Rarely used")


def test_health_gives_true_causes_and_commands_that_can_be_pasted(open_page):
    page = open_page("health")
    expect(row(page, "Killed").locator(".tag")).to_have_text("Waiting")
    expect(row(page, "Paused")).to_contain_text(
        re.compile("RestingPaused by the occupants, since Thu,? 31 Dec, 13:00")
    )
    expect(row(page, "Late").locator(".tag.caution")).to_have_text("Wrong clock")
    troubles = page.locator(".troubles li")
    expect(troubles.filter(has_text="Late")).to_contain_text("3\u00a0days slow")
    expect(row(page, "Study").locator(".tag.caution")).to_have_text("Fault")
    expect(troubles.filter(has_text="Study")).to_contain_text(
        re.compile("A motion sensor is faulty.*on for 12 hours")
    )
    command = troubles.filter(has_text="Anna's").locator("code").inner_text()
    config = CONFIG_DIR / config_file("Anna's $room")
    assert shlex.split(command) == ["sudo", "hushcount", "doctor", "--config", str(config)]


def test_health_shows_the_hubs_own_troubles(tower, open_page):
    page = open_page("health")
    tower.hub.recorder.warn("test", "A backup failed. Run `df -h`")
    expect(page.locator(".troubles .own")).to_have_text("This hubA backup failed. Run df -h")
    tower.hub.recorder.warn("test", None)
    expect(page.locator(".troubles .own")).to_have_count(0)


def test_only_a_silent_room_that_is_not_listed_has_a_button_that_retires_it(tower, open_page):
    send(tower, "Old store", greeting()[0], Availability(False))
    send(tower, "Anna's $room", greeting()[0], Availability(False))
    send(tower, "New store", *greeting(), state(0, NOON + 10))
    page = open_page("health")
    page.get_by_role("button", name="Retire").click()
    expect(row(page, "Old store")).to_have_count(0)
    expect(row(page, "New store")).to_be_visible()
    assert not tower.room("Old store")
    tower.hub.site.take(topic("New store", Availability), b"")


def test_use_recovers_when_the_database_does(open_page, monkeypatch):
    def fail(*_):
        raise HistoryFailed("The database is away.")

    with monkeypatch.context() as outage:
        outage.setattr(History, "of_site", fail)
        page = open_page("use")
        expect(page.locator("main .alert")).to_have_text("The database is away.")
    expect(row(page, "Club")).to_be_visible()
    expect(page.locator("main .alert")).to_have_count(0)


def test_an_edited_address_is_obeyed_or_refused(tower, open_page):
    page = open_page("use?start=9:00&to=2026-12-30&days=2,3")
    expect(figure(page, "Time heard")).to_contain_text("of 18.0 h a room")
    expect(page.get_by_label("Day starts")).to_have_value("09:00")
    expect(page.get_by_label("From")).to_have_value("2026-12-24")
    expect(page.locator(".period :checked:not(option)")).to_have_count(2)
    for address, message in (
        ("use?start=9:10", "quarter of an hour"),
        ("use?from=1.12.2026", "from must be a date"),
        ("use?days=135", "days takes"),
        ("use?form=2026-12-01", "takes from, to"),
        ("use?end=12:00&end=13:00", "only once"),
        ("use?sort=colour", "no such sort"),
        ("uses", "no page “uses”"),
        ("now?seats=six", "no such seats"),
        ("room?room=Club&date=yesterday", "date must be a date"),
    ):
        page.goto(f"{tower.url}#/{address}")
        expect(page.locator("main .alert")).to_contain_text(message)
        expect(page.locator(".rows, .timeline, a.tile")).to_have_count(0)


def test_ten_floors_fill_a_wall_screen_and_long_names_are_whole_on_a_phone(open_page):
    page = open_page("now", WALL)
    for last in (page.locator(".tile").last, page.locator(".note")):
        expect(last).to_be_in_viewport(ratio=1)
    right = max(box["x"] + box["width"] for box in (t.bounding_box() for t in names(page).all()))
    assert right > 0.85 * WALL["width"]
    for size in (WALL, PHONE):
        page.set_viewport_size(size)
        name = tile(page, f"{LONG}west").locator("b")
        assert name.evaluate("b => b.scrollHeight <= b.clientHeight + 1 && b.clientHeight > 0")
    wait_for(lambda: fits(page))


def test_rooms_are_found_by_name_floor_and_size_and_the_address_keeps_the_choice(open_page):
    page = open_page("now")
    page.get_by_role("searchbox").fill("floor 1")
    expect(names(page)).to_have_text(["Almost", "Club", "Patchy", "Zürich"])
    page.get_by_label("Seats").select_option("6+ seats")
    expect(names(page)).to_have_text(["Almost", "Club", "Patchy"])
    page.get_by_label("Seats").select_option("Any size")
    page.get_by_role("searchbox").fill("zurich")
    page.get_by_role("button", name="Free").click()
    for back in (page.go_back, lambda: go(page, "All rooms")):
        go(page, "Zürich")
        expect(page.get_by_role("heading", name="Zürich")).to_be_visible()
        back()
        page.reload()
        expect(names(page)).to_have_text(["Zürich"])
        expect(page.get_by_role("button", name="Free")).to_have_attribute("aria-pressed", "true")
    lobby = open_page("now?floor=10&seats=7")
    expect(names(lobby)).to_have_text(["Room 38", "Room 39"])
    expect(lobby.get_by_label("Floor", exact=True)).to_have_value("10")


def test_a_rooms_date_is_picked_and_kept(open_page):
    page = open_page("room?room=Club")
    expect(page.locator("h2").first).to_have_text("Today")
    page.get_by_label("Date").fill("2026-12-27")
    page.get_by_label("Day before").click()
    page.reload()
    expect(page.locator("h2").first).to_contain_text("26 Dec")
    expect(page.locator(".spells")).to_contain_text("19:00–22:30 3.5 h in use")


def test_use_lists_every_room_with_a_verdict_keeps_its_order_and_exports_its_hours(open_page):
    page = open_page("use")
    page.get_by_role("button", name="List all 9").click()
    for _ in range(2):
        page.get_by_role("button", name="Room").click()
    go(page, "Club")
    page.go_back()
    expect(page.locator("tbody a")).to_have_text([*reversed(IDLE), "Club", "Almost"])

    page.get_by_role("button", name="Last month").click()
    page.get_by_label("Fri").uncheck()
    expect(page.locator(".halves")).to_contain_text("Mon–Thu")
    with page.expect_download() as download:
        go(page, "Export CSV")
    first = next(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    covered = [first[key] for key in ("from", "to", "start", "end", "days", "time_zone")]
    assert covered == ["2026-11-01", "2026-11-30", "08:00", "18:00", "Mon Tue Wed Thu", ZONE.key]
