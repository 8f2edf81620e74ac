"""Each room's printed notice, and Health's list of the rooms that differ."""

import re
from dataclasses import replace

import pytest

from edge_daemon.config.hub import MAX_NOTICE_CHARACTERS, load_hub_config
from edge_daemon.config.schedule import Weekday
from edge_daemon.errors import UsageError
from edge_daemon.host.clock import SimulatedClock
from edge_daemon.messages.diagnostics import Diagnostics
from edge_daemon.messages.payload import MAX_TEXT
from edge_daemon.messages.privacy import ClosedTimes, PrivacySettings
from tests.rig.browser import PHONE, expect, fits, go, tab_to
from tests.rig.hub import greeting, publish, state, write_hub_config
from tests.rig.parts import NOON, ROOT
from tests.rig.sensor import Sensor, write_config

NIGHT = ClosedTimes("19:00", "07:00", (6, 7), "Europe/Berlin")
DEFAULT = PrivacySettings(5, 20, None, None, False, True, False, False, True)
EVERYTHING = PrivacySettings(5, 20, NIGHT, 60, True, True, True, True, True)
WORDS = {"purpose": "To plan <b>rooms</b>.", "contact": "Call 4711."}


@pytest.fixture
def site(broker, tmp_path, start_hub):
    """Starts a hub, and gives it and a way to report a room's settings."""

    def start(rooms=None, **settings):
        config = write_hub_config(tmp_path, broker.port, rooms, **settings)
        hub = start_hub(config, SimulatedClock(NOON))
        hub.wait_subscribed(client := broker.subscribe("unused").client)

        def report(room, privacy, *more, name=None, version="0.4.0"):
            status, online = greeting(name=name, version=version)
            publish(client, room, replace(status, privacy=privacy), online, state(0, NOON), *more)

        return hub, report

    return start


def test_changing_a_rooms_quiet_hours_changes_its_notice(broker, tmp_path, start_hub, visit):
    config = write_hub_config(tmp_path, broker.port, notice=WORDS, history={"keep_days": 90})
    page = visit(f"{start_hub(config).url}#/notice?room=lab")
    for start in ("19:00", "20:30"):
        # Closed all week as well, so that it needs no microphone.
        hours = {"start": start, "end": "07:00", "weekdays": [day.name for day in Weekday]}
        settings = {"quiet_hours": hours, "outputs": {"summaries_only": True}}
        with Sensor(write_config(tmp_path / "lab.yaml", broker.port, **settings)):
            expect(page.locator("article")).to_contain_text(f"closed from {start} to 07:00")
    for words in (*WORDS.values(), "for 90 days", "only a summary", "without a break"):
        expect(page.locator("article")).to_contain_text(words)
    expect(page.locator("main")).to_contain_text("the settings that it last reported")


def test_a_notice_says_only_what_is_true_of_its_room_and_is_reached_by_keyboard(site, visit):
    hub, report = site()
    report("lab", EVERYTHING)
    page = visit(f"{hub.url}#/room?room=lab", PHONE)
    expect(page.get_by_text("Ventilate for 0 people now")).to_be_visible()
    tab_to(page, "Notice for occupants")
    page.keyboard.press("Enter")
    optional = (
        "from 19:00 to 07:00, and all day on Saturday and Sunday (Europe/Berlin time)",
        "from a motion sensor alone",
        "directions that talk comes from",
        "for 60 minutes",
        "Typing, coughing",
        "when somebody moves",
    )
    for words in optional:
        expect(page.locator("article")).to_contain_text(words)
    expect(page.get_by_text("Set notice.purpose and notice.contact")).to_be_visible()
    assert fits(page)
    page.evaluate("() => { window.print = () => (window.printed = true) }")
    tab_to(page, "Print")
    page.keyboard.press("Enter")
    assert page.evaluate("window.printed")

    report("lab", replace(DEFAULT, quiet_work=False, interval_s=45))
    expect(page.locator("article")).to_contain_text("Every 45 seconds")
    assert not any(words in page.inner_text("article") for words in optional)


def test_the_manuals_form_says_the_same_as_the_hubs_notice(site, visit):
    hub, report = site()
    report("lab", replace(EVERYTHING, motion_only=False))
    page = visit(f"{hub.url}#/notice?room=lab")
    form = re.findall(r"(?m)^> (.+)", (ROOT / "docs/notice.md").read_text())
    fixed_parts = [re.split(r"\[.*?\]", paragraph.replace("**", "")) for paragraph in form]
    expect(page.locator("article > :not(.note)")).to_have_text(
        [re.compile(f"^ ?{'.+'.join(map(re.escape, parts))}$") for parts in fixed_parts]
    )


def test_a_room_whose_settings_are_not_known_gets_no_notice(site, visit):
    hub, report = site("room\nold\nunheard")
    report("old", None, version="0.3.0")
    page = visit(hub.url)
    for room, cause in (("old", "release 0.3.0"), ("unheard", "no report"), ("x", "no such room")):
        page.goto(f"{hub.url}#/notice?room={room}")
        expect(page.locator("main .alert")).to_contain_text(cause)
        expect(page.locator("main").locator("article, button")).to_have_count(0)


def test_only_a_room_with_a_calendar_is_told_that_bookings_may_be_released(site, visit):
    hub, report = site("room,calendar\nlab,lab.ics\nden,")
    page = visit(hub.url)
    for room, has_calendar in (("lab", True), ("den", False)):
        report(room, DEFAULT)
        page.goto(f"{hub.url}#/notice?room={room}")
        expect(page.locator("article")).to_contain_text(f"{room} ·")
        assert ("may be released" in page.inner_text("article")) == has_calendar


def test_the_longest_notice_fits_one_page(site, visit):
    longest = "Wide Words " * MAX_TEXT
    words = dict.fromkeys(("purpose", "contact", "access"), longest[:MAX_NOTICE_CHARACTERS])
    hub, report = site("room,calendar\nlab,lab.ics", notice=words)
    hours = ClosedTimes("19:00", "07:00", (1, 2, 3, 4, 5, 6, 7), "America/Argentina/Buenos_Aires")
    report("lab", replace(EVERYTHING, quiet_hours=hours), name=longest[:MAX_TEXT])
    page = visit(f"{hub.url}#/notice?room=lab", color_scheme="dark")
    expect(page.locator("article")).to_be_visible()
    margin = dict.fromkeys(("top", "right", "bottom", "left"), "15mm")
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper, margin=margin))) == 1


def test_words_that_would_not_fit_the_page_are_refused(tmp_path):
    config = write_hub_config(tmp_path, 1883, notice={"purpose": "x" * (MAX_NOTICE_CHARACTERS + 1)})
    with pytest.raises(UsageError, match=r"notice\.purpose must be at most 200 characters"):
        load_hub_config(config)


def test_health_lists_the_rooms_that_differ_and_drops_empty_columns(site, visit):
    hub, report = site("room\nalder\nash\nbeech\nelm\nfir\noak\nunheard")
    usual = replace(DEFAULT, quiet_hours=NIGHT)
    for room, privacy in (("alder", DEFAULT), ("ash", usual), ("beech", usual)):
        report(room, privacy)
    report("elm", replace(usual, live=False))
    report("fir", DEFAULT)
    report("oak", None, version="0.3.0")
    page = visit(f"{hub.url}#/health", PHONE)
    expect(page.locator(".differences li")).to_have_text(
        [
            re.compile("Most roomsRelease: 0.4.0.*Quiet hours: from 19:00"),
            "elmLive data: no",
            "oakRelease: 0.3.0",
            "alderQuiet hours: none",
            "firQuiet hours: none",
        ]
    )
    expect(page.get_by_text("The settings of 1 sensor are not known")).to_be_visible()
    assert fits(page)
    expect(page.locator("thead th")).to_have_text(["Room", "Health", "Release"])
    costs = Diagnostics({"record": "resources", "time": "2026-12-31T12:00Z", "rss_mb": 60})
    report("ash", usual, costs)
    expect(page.locator("thead th")).to_have_text(["Room", "Health", "Release", "Memory"])
    go(page, "alder")
    expect(page.get_by_role("heading", name="alder")).to_be_visible()
