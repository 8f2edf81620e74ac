"""Headcounts, from their entry to the figures that are worked out from them."""

import csv
import json
import logging
import sqlite3
from contextlib import closing
from urllib.error import HTTPError
from urllib.request import Request

import pytest

from edge_daemon.config.hub import HistorySettings
from edge_daemon.host.clock import SimulatedClock
from edge_daemon.hub.history.backups import back_up
from edge_daemon.hub.web.login import set_password
from edge_daemon.messages.state import Basis, Occupancy, State
from edge_daemon.messages.status import Heartbeat
from tests.rig.broker import free_port
from tests.rig.hub import DIRECT, greeting, state, topic, write_hub_config
from tests.rig.parts import NOON

DAY_S = 86_400
ROOMS = "room,name,floor\noak,=Oak,1\nelm,Elm,1\nash,Ash,2"
QUIET_WORK = Occupancy(1, 1, None, True, 40, True, Basis.PRESENCE)


@pytest.fixture
def open_hub(tmp_path, start_hub):
    def start(rooms=ROOMS, at=NOON, **settings):
        config = write_hub_config(tmp_path, free_port(), rooms, **settings)
        hub = start_hub(config, clock := SimulatedClock(at))
        hub.clock = clock
        return hub

    return start


def post(hub, body, path="headcounts", **headers):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    try:
        with DIRECT.open(Request(f"{hub.url}api/{path}", body, headers), timeout=60) as response:
            return response.status, json.load(response)
    except HTTPError as error:
        return error.code, json.load(error)


def send(hub, room, *messages):
    for message in messages:
        hub.hub.site.take(topic(room, type(message)), message.encode())


def says(hub, room, people, **more):
    hub.clock.sleep(1)
    now = hub.clock.wall()
    send(hub, room, State(now, 0, people) if people is QUIET_WORK else state(people, now, **more))


def check(hub, room, counted, said, **more):
    says(hub, room, said, **more)
    status, answer = post(hub, {"room": room, "people": counted})
    assert status == 200
    return answer


def figures(row, names="checks mean_error bias range_held false_vacant false_occupied"):
    return [row[name] for name in names.split()]


def by_room(hub, **query):
    return {row["room"]: row for row in hub.get("accuracy", **query)["rooms"]}


def test_each_kind_of_answer_is_scored_as_it_was_published(open_hub, database):
    hub = open_hub(history={"database": database})
    check(hub, "oak", 5, 4, basis=Basis.SEATS)  # -1, within 3 to 5
    check(hub, "oak", 2, 4, basis=Basis.SEATS)  # +2, outside
    check(hub, "oak", 0, 2, basis=Basis.SEATS)  # +2, a false "in use"
    check(hub, "oak", 0, 3, basis=Basis.SEATS, silent_minutes=5)  # +3, another, in the hold
    check(hub, "oak", 0, 0)
    check(hub, "elm", 30, 3, basis=Basis.VOICES, high=None)  # -27, within an open range
    check(hub, "elm", 2, QUIET_WORK)  # -1, likewise
    check(hub, "elm", 1, 0)  # -1, a false "free"
    check(hub, "elm", 3, 3)  # from release 0.3.0
    report, rooms = hub.get("accuracy"), by_room(hub)
    assert figures(rooms["oak"]) == [5, 1.6, 1.2, 0.4, 0, 2]
    assert figures(rooms["elm"]) == [4, 7.25, -7.25, 0.75, 1, 0]
    assert figures(report["site"]) == [9, 4.111, -2.556, 0.556, 1, 2]
    assert figures(report["site"], "with_people open_ranges empty_in_hold") == [6, 2, 1]
    assert {row["answer"]: (row["checks"], row["bias"]) for row in report["answers"]} == {
        "seats": (3, 1),
        "voices": (1, -27),
        "presence": (1, -1),
        "no_basis": (1, 0),
        "hold": (1, 3),
        "vacant": (2, -0.5),
    }
    elm, oak = csv.DictReader(hub.fetch("accuracy.csv").decode("utf-8-sig").splitlines())
    assert (elm["bias"], elm["too_few"], oak["name"]) == ("-7.25", "yes", "'=Oak")


def test_a_check_of_a_room_that_is_unknown_is_kept_apart(open_hub):
    hub = open_hub()
    assert hub.get("accuracy")["site"]["mean_error"] is None
    says(hub, "oak", 0)
    hub.clock.sleep(600)  # oak falls silent, and ash was never seen
    send(hub, "summaries", *greeting(), Heartbeat(hub.clock.wall()))
    says(hub, "elm", None)
    for room in ("oak", "elm", "ash", "summaries"):
        assert post(hub, {"room": room, "people": 4})[1]["occupied"] is None
        assert figures(by_room(hub)[room]) == [0, None, None, None, 0, 0]
    assert figures(hub.get("accuracy")["site"], "checks unknown") == [0, 4]


def test_every_entry_counts_but_a_repeated_id_and_an_undone_one(open_hub, database):
    hub = open_hub(history={"database": database})
    first, _ = (check(hub, "oak", 4, 4) for _ in range(2))
    for people in (9, 2.0):
        post(hub, {"room": "oak", "people": people, "id": "a" * 32})
    assert figures(by_room(hub)["oak"], "checks bias") == [3, 0.667]
    undone = [post(hub, {"id": first["id"]}, "headcounts/undo") for _ in range(2)]
    assert undone == [(200, {"undone": True}), (200, {"undone": False})]
    assert figures(by_room(hub)["oak"], "checks bias") == [2, 1]


def test_empty_rooms_alone_are_never_enough_checks(open_hub):
    hub = open_hub()
    for room, empty, with_people in (("oak", 5, 5), ("elm", 8, 4), ("ash", 0, 9)):
        for people in [0] * empty + [3] * with_people:
            check(hub, room, people, people)
    assert [room for room, row in by_room(hub).items() if not row["too_few"]] == ["oak"]


def test_advice_follows_a_mistake_that_keeps_happening(open_hub):
    hub = open_hub()
    mistakes = {
        "motion sensor": (2, 0, {}),
        "Fit an array": (7, 3, {"basis": Basis.VOICES}),
        "don't talk": (7, 3, {"basis": Basis.SEATS}),
        "loudspeaker": (2, 5, {"basis": Basis.SEATS}),
        "quiet_work": (0, QUIET_WORK, {}),
        "on a call": (4, QUIET_WORK, {}),
    }
    for cure, (counted, said, more) in mistakes.items():
        for expected in ([], [], [True]):
            check(hub, cure, counted, said, **more)
            assert [cure in text for text in by_room(hub)[cure]["advice"]] == expected
    for _ in range(13):  # three in sixteen is under a fifth
        check(hub, "motion sensor", 2, 2)
        check(hub, "hold", 0, 3, silent_minutes=5)  # as it is meant to work
    assert figures(by_room(hub)["hold"], "false_occupied empty_in_hold") == [13, 13]
    assert by_room(hub)["motion sensor"]["advice"] == by_room(hub)["hold"]["advice"] == []


def test_bad_entries_and_other_sites_are_refused_and_store_nothing(open_hub):
    hub = open_hub()
    for people in (-1, 10_000, 10**30, 2.5, float("nan"), True, "5", None, [5]):
        status, answer = post(hub, {"room": "oak", "people": people})
        assert status == 400 and "whole number" in answer["error"], people
    named = {"room": "oak", "people": 1, "id": "ada"}
    for body in (b"", b"{", b"\xff", b"[" * 4000, b"[]", {"room": ["oak"], "people": 1}, named):
        assert post(hub, body)[0] == post(hub, body, "headcounts/undo")[0] == 400, body
    for room in ("nowhere", "", "\ud800", "oak\0"):
        assert post(hub, {"room": room, "people": 1})[0] == 404
    good = {"room": "oak", "people": 1, "id": "a" * 32}
    for path in ("headcounts", "headcounts/undo"):
        assert post(hub, good, path, Origin="http://elsewhere.test")[0] == 403
    assert by_room(hub) == {}


def test_nothing_tells_who_counted_or_at_what_minute(open_hub, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    set_password(tmp_path / "users", "ada", "correct horse")
    hub = open_hub(at=NOON + 437, web={"users_file": "users"})
    caplog.clear()
    body = {"room": "oak", "people": 3, "by": "ada", "id": "0" * 32}
    assert post(hub, body)[0] == 401
    assert post(hub, body, Authorization="Basic YWRhOmNvcnJlY3QgaG9yc2U=")[0] == 200
    with closing(sqlite3.connect(tmp_path / "history.sqlite")) as connection:
        stored = connection.execute("SELECT * FROM headcounts").fetchall()
    assert stored == [("0" * 32, "hq", "oak", NOON, 3, *[None] * 6)]
    assert "ada" not in caplog.text


def test_an_entry_that_the_history_cannot_take_is_refused_with_the_cause(open_hub, tmp_path):
    (tmp_path / "history.sqlite").write_text("not a database, but long enough to be read" * 9)
    status, answer = post(open_hub(), {"room": "oak", "people": 1})
    assert status == 503 and "damaged" in answer["error"]


def test_checks_follow_a_room_to_its_new_id_and_stay_with_their_site(open_hub, database):
    hub = open_hub(history={"database": database})
    entry = check(hub, "oak", 5, 4)
    check(hub, "elm", 4, 4)
    hub.stop()
    other = open_hub("room,formerly\nyew,oak", site="annex", history={"database": database})
    assert by_room(other) == {}
    assert post(other, {"id": entry["id"]}, "headcounts/undo")[1] == {"undone": False}
    other.stop()
    hub = open_hub("room,formerly\nelm,oak", history={"database": database})
    assert check(hub, "oak", 4, 4)["room"] == "elm"
    assert {room: row["checks"] for room, row in by_room(hub).items()} == {"elm": 3}


def test_checks_can_be_taken_from_a_date_on_and_expire_with_the_history(open_hub, tmp_path):
    hub = open_hub(history={"keep_days": 2})
    check(hub, "oak", 5, 4)
    hub.clock.sleep(DAY_S)
    check(hub, "elm", 5, 4)
    assert list(by_room(hub, **{"from": "2027-01-01"})) == ["elm"]
    assert list(by_room(hub)) == ["elm", "oak"]
    hub.clock.sleep(1.5 * DAY_S)
    hub.hub.upkeep.run()
    assert list(by_room(hub)) == ["elm"]


def test_a_walk_with_a_phone_gives_the_figures_also_after_a_restart_and_from_a_backup(
    open_hub, tmp_path, visit
):
    from tests.rig.browser import PHONE, expect, fits, go, row

    hub = open_hub()
    page = visit(f"{hub.url}#/headcount", PHONE, has_touch=True)
    oak, elm, ash = (page.get_by_role("form", name=name) for name in ("Oak", "Elm", "Ash"))
    expect(oak).to_be_visible()
    blind = page.locator("main").inner_html()
    says(hub, "oak", 4, basis=Basis.SEATS)
    says(hub, "elm", 3, basis=Basis.VOICES, high=None)
    says(hub, "ash", 0)
    with page.expect_response(lambda answer: "changes" in answer.url):
        page.reload()
    expect(oak).to_be_visible()
    assert page.locator("main").inner_html() == blind and fits(page)

    oak.get_by_role("button", name="8", exact=True).dblclick()
    expect(oak).to_contain_text("Saved: 8 people")
    assert by_room(hub)["oak"]["checks"] == 1
    page.reload()
    oak.get_by_role("button", name="Undo").tap()
    expect(oak).not_to_contain_text("Saved")
    oak.get_by_role("button", name="5", exact=True).tap()
    expect(oak).to_contain_text("The sensor said 4 (3–5)")
    elm.get_by_role("textbox").fill("12")
    elm.get_by_role("button", name="Save").tap()
    expect(elm).to_contain_text("The sensor said at least 3")
    ash.get_by_role("button", name="2", exact=True).tap()
    expect(ash).to_contain_text("The sensor said free")
    assert fits(page)

    go(page, "Accuracy")
    expect(page.locator(".figures")).to_contain_text("Error4.0")  # of -1, -9 and -2
    expect(page.locator(".figures")).to_contain_text("Bias−4.0")
    expect(page.locator(".figures")).to_contain_text("Range held67%")
    expect(row(page, "Ash").locator("[data-label='False free']")).to_have_text("1")
    expect(row(page, "Ash")).to_contain_text("Too few checks")
    assert fits(page)
    report = hub.get("accuracy")
    back_up(HistorySettings(str(tmp_path / "history.sqlite")), tmp_path / "copy.sqlite")
    for database in ("history.sqlite", "copy.sqlite"):
        hub.stop()
        hub = open_hub(history={"database": database})
        assert hub.get("accuracy") == report


def test_a_count_never_looks_saved_without_an_answer_and_is_not_stored_twice(open_hub, visit):
    from tests.rig.browser import PHONE, expect

    def lose_the_answer(route):
        route.fetch()
        route.abort()

    hub = open_hub()
    page = visit(f"{hub.url}#/headcount", PHONE)
    oak = page.get_by_role("form", name="Oak")
    for lose, stored in ((lambda route: route.abort(), 0), (lose_the_answer, 1)):
        page.route("**/headcounts", lose, times=1)
        with page.expect_event("requestfailed"):
            oak.get_by_role("button", name="3", exact=True).click()
        expect(oak).to_contain_text("Not saved")
        expect(oak).not_to_contain_text("sensor")
        assert hub.get("accuracy")["site"]["unknown"] == stored
    oak.get_by_role("button", name="3", exact=True).click()
    expect(oak).to_contain_text("kept apart")
    page.route("**/undo", lambda route: route.abort())
    oak.get_by_role("button", name="Undo").click()
    expect(oak).to_contain_text("Not undone")
    assert hub.get("accuracy")["site"]["unknown"] == 1


def test_a_count_can_be_entered_and_undone_by_keyboard(open_hub, visit):
    from tests.rig.browser import expect, tab_to

    hub = open_hub()
    page = visit(f"{hub.url}#/accuracy", color_scheme="dark")
    expect(page.locator("main")).to_contain_text("No room has been checked")
    tab_to(page, "Count people")
    page.keyboard.press("Enter")
    tab_to(page, "Save")
    page.keyboard.press("Shift+Tab")
    page.keyboard.type("0\n")
    expect(oak := page.get_by_role("form", name="Oak")).to_contain_text("Saved: 0 people")
    tab_to(page, "Undo")
    page.keyboard.press("Enter")
    expect(oak.get_by_role("textbox")).to_be_focused()
    assert by_room(hub) == {}
