"""When alerts are sent, on a simulated clock, with the default wait of five minutes."""

import re

import pytest

from edge_daemon.hub.bookings.live import RoomCalendar
from edge_daemon.messages.faults import Fault, advice
from edge_daemon.messages.status import (
    MOTION_ONLY,
    NO_MICROPHONE,
    NO_SIGNAL,
    PAUSED,
    QUIET_HOURS,
    STOPPED,
)
from tests.rig.alerts import SECRET, SimulatedSite, write_alerts_config
from tests.rig.waiting import wait_for

FOUND, MENDED = "1 problem found", "1 problem mended"


@pytest.mark.parametrize(
    ("fail", "cause", "fix"),
    [
        (lambda site: site.kill("oak"), "has stopped reporting", "oak.yaml"),
        (lambda site: site.run("oak", NO_MICROPHONE), "can't hear", "microphone's cable"),
        (
            lambda site: site.run("oak", faults=(Fault.ARRAY_DEAD,)),
            "array's channels",
            advice(Fault.ARRAY_DEAD),
        ),
        (lambda site: site.run("oak", faults=(Fault.MOTION_SILENT,)), "motion sensor", "battery"),
    ],
    ids=["silent", "deaf", "array", "motion"],
)
def test_a_lasting_problem_gives_one_alert_with_its_fix_and_one_recovery(
    simulate, webhook, fail, cause, fix
):
    site = simulate(rooms="room,name\noak,Board room")
    fail(site)
    site.wait(4.8)
    assert not webhook.posts
    site.wait(0.5)
    assert webhook.titles == [FOUND]
    site.wait(60)
    site.run("oak")
    site.wait(30)
    assert webhook.titles == [FOUND, MENDED]
    alert, recovery = (post["message"] for post in webhook.posts)
    assert alert.startswith("Board room (oak): ") and cause in alert and fix in alert
    assert recovery.startswith("Mended: Board room (oak).") and cause in recovery
    assert not re.search(r"\d", alert + recovery)  # so no count, and no time


def test_rooms_that_fail_together_in_different_ways_each_get_their_own_fix(simulate, webhook):
    site = simulate()
    for reason in (NO_MICROPHONE, NO_SIGNAL, STOPPED):
        site.run(reason, reason)
    site.kill("oak")
    site.wait(6)
    (post,) = webhook.posts
    for fix in ("microphone's cable", "Unmute", "systemctl start", "power and network"):
        assert fix in post["message"]


def test_a_failed_release_names_no_room_since_that_room_was_empty(simulate, webhook):
    site = simulate()
    for fault in ("It could not be released. Grant the permission.", None):
        site.hub.site.set_calendar("oak", RoomCalendar(is_read=True, release_fault=fault))
        site.wait(6)
    assert webhook.titles == [FOUND, MENDED] and "Grant" in webhook.posts[0]["message"]
    assert "oak" not in str(webhook.posts).lower()


def test_rest_restarts_short_faults_and_rooms_without_a_sensor_raise_nothing(simulate, webhook):
    site = simulate(rooms="room\noak\nelm\nnot-installed")
    site.run("oak", PAUSED)
    site.run("elm", QUIET_HOURS)
    for _ in range(3):
        site.wait(10)
        site.restart()
    site.run("oak")
    for _ in range(3):
        site.kill("oak")
        site.wait(4)
        site.run("oak")
        site.wait(6)
    assert not webhook.posts


def test_a_hub_whose_sensors_are_yet_to_be_installed_raises_nothing(webhook, tmp_path):
    site = SimulatedSite(write_alerts_config(tmp_path, 1883, [webhook.url], "room\noak"))
    site.wait(10)
    site.close()
    assert not site.hub.site.hears_sensors and not webhook.posts


@pytest.mark.parametrize("closed", [PAUSED, QUIET_HOURS, MOTION_ONLY])
def test_a_closed_microphone_does_not_pass_for_a_repair(simulate, webhook, closed):
    site = simulate()
    site.run("oak", NO_MICROPHONE)
    site.wait(6)
    site.run("oak", closed)
    site.wait(60)
    site.run("oak", NO_MICROPHONE)
    site.wait(10)
    assert webhook.titles == [FOUND]


def test_a_sensor_that_comes_back_in_quiet_hours_is_mended(simulate, webhook):
    site = simulate()
    site.kill("oak")
    site.wait(6)
    site.run("oak", QUIET_HOURS)
    site.wait(6)
    assert webhook.titles == [FOUND, MENDED] and "quiet" not in str(webhook.posts)


@pytest.mark.parametrize("minutes_before_restart", [3, 10])
def test_a_restart_neither_repeats_nor_loses_an_alert(simulate, webhook, minutes_before_restart):
    site = simulate()
    site.kill("oak")
    site.wait(minutes_before_restart)
    site.restart()
    site.wait(20)
    assert webhook.titles == [FOUND]
    site.restart()
    site.run("oak")
    site.wait(6)
    assert webhook.titles == [FOUND, MENDED]


def test_a_damaged_memory_costs_only_a_repeated_alert(simulate, webhook, tmp_path, caplog):
    site = simulate()
    site.kill("oak")
    site.wait(6)
    site.close()
    site.hub = None
    (tmp_path / "hq-alerts.json").write_text('{"incidents": [[')
    site.restart()
    site.wait(6)
    assert webhook.titles == [FOUND, FOUND] and "may be sent again" in caplog.text


def test_a_broker_outage_is_one_alert_though_sensors_rejoin_slowly(simulate, webhook):
    site = simulate(after_minutes=0.5)
    site.hub.site.set_connection(False, "Lost the broker.")
    site.kill("oak")  # the broker keeps its will
    site.wait(10)
    site.connect()
    site.wait(1)
    site.run("oak")
    site.wait(10)
    assert webhook.titles == [FOUND, MENDED] and "oak" not in str(webhook.posts)


def test_a_broker_outage_neither_mends_a_room_nor_hides_one_for_good(simulate, webhook):
    site = simulate()
    site.kill("oak")
    site.wait(6)
    site.hub.site.set_connection(False, "Lost the broker.")
    site.kill("elm")
    site.wait(20)
    site.connect()
    site.wait(20)
    text = "\n".join(post["message"] for post in webhook.posts)
    named = re.findall(r"^(?:Mended: )?(?:Oak|elm|The hub)", text, re.MULTILINE)
    assert sorted(named) == ["Mended: The hub", "Oak", "The hub", "elm"]


def test_a_broker_that_passes_on_nothing_is_one_alert(simulate, webhook):
    site = simulate()
    site.running.clear()
    site.hub.site.set_connection(True, "Connected.")
    site.wait(20)
    assert webhook.titles == [FOUND] and "ACL" in webhook.posts[0]["message"]


def test_a_floor_that_fails_over_two_minutes_is_one_short_message(simulate, webhook):
    site = simulate()
    floor = [f"room-{number:03}" for number in range(120)]
    for change in (site.run, site.kill, site.run):
        for first in range(0, len(floor), 10):
            for room in floor[first : first + 10]:
                change(room)
            site.wait(1 / 6)
        site.wait(8)
    assert webhook.titles == ["120 problems found", "120 problems mended"]
    assert all("room-009 and 110 more" in post["message"] for post in webhook.posts)
    assert all(len(post["message"]) < 500 for post in webhook.posts)


@pytest.mark.parametrize(
    ("down_minutes", "up_minutes", "alerts"), [(1, 1, 1), (7, 7, 2), (10, 60, 3)]
)
def test_a_flapping_sensor_is_reported_but_does_not_flood(
    simulate, webhook, down_minutes, up_minutes, alerts
):
    site = simulate()
    for _ in range(12):
        site.kill("oak")
        site.wait(down_minutes)
        site.run("oak")
        site.wait(up_minutes)
    assert webhook.titles == ([FOUND, MENDED] * alerts)[:-1]
    site.wait(90)
    assert webhook.titles == [FOUND, MENDED] * alerts


def test_a_day_without_the_problem_forgets_its_flapping(simulate, webhook):
    site = simulate()
    for minutes_before in (0, 24 * 60):
        site.wait(minutes_before)
        site.kill("oak")
        site.wait(6)
        site.run("oak")
        site.wait(6)
    assert webhook.titles == [FOUND, MENDED] * 2


def test_a_broken_history_is_reported_once_through_a_restart(simulate, webhook, tmp_path):
    (blocked := tmp_path / "history.sqlite").mkdir()
    site = simulate()
    site.wait(6)
    assert webhook.posts[0]["message"] == f"The hub: {site.hub.recorder.problem}"
    site.restart()
    site.wait(10)
    blocked.rmdir()
    site.hub.recorder.write()
    site.wait(6)
    assert webhook.titles == [FOUND, MENDED]


def test_an_unreadable_calendar_is_reported_whatever_the_sensor_does(simulate, webhook, tmp_path):
    site = simulate(rooms="room,calendar\noak,oak.ics")
    site.run("oak", QUIET_HOURS)
    site.hub.bookings.catch_up()
    site.wait(6)
    (text,) = site.hub.site.room("oak", lambda room: room.calendar_faults.values())
    assert webhook.posts[0]["message"] == f"oak: {text}"
    site.restart()
    site.wait(10)  # a calendar that has yet to be tried is not mended
    assert webhook.titles == [FOUND]
    (tmp_path / "oak.ics").write_text("BEGIN:VCALENDAR\nVERSION:2.0\nEND:VCALENDAR\n")
    site.hub.bookings.catch_up()
    site.wait(6)
    assert webhook.titles == [FOUND, MENDED]


def test_only_the_url_that_failed_is_tried_again_even_after_a_restart(
    simulate, webhook, second_webhook, caplog
):
    second_webhook.status = 503
    site = simulate(second_webhook.url)
    site.kill("oak")
    site.wait(60)
    assert 3 < second_webhook.attempts < 15 and caplog.text.count("Can't send") == 1
    site.restart()
    second_webhook.status = 200
    site.wait(1)
    assert webhook.titles == second_webhook.titles == [FOUND]
    assert SECRET not in caplog.text


def test_a_problem_that_came_and_went_while_the_url_failed_is_still_told(simulate, webhook):
    webhook.status = 503
    site = simulate()
    site.kill("oak")
    site.wait(6)
    site.run("oak")
    site.wait(6)
    webhook.status = 200
    site.wait(11)
    assert webhook.titles == [MENDED] and "stopped reporting" in webhook.posts[0]["message"]


def test_a_new_url_hears_of_open_problems_but_not_of_retired_rooms(
    simulate, webhook, second_webhook, tmp_path
):
    site = simulate()
    site.kill("oak")
    site.kill("elm")
    site.wait(6)
    site.hub.recorder.write()
    site.hub.site.retire("elm")
    site.wait(6)
    (tmp_path / "urls").write_text(f"{second_webhook.url}\n{webhook.url}")
    site.restart()
    site.wait(6)
    assert webhook.titles == ["2 problems found"] and second_webhook.titles == [FOUND]
    assert SECRET not in (tmp_path / "hq-alerts.json").read_text()


def test_a_service_that_hangs_holds_up_no_other_and_gets_all_in_order(
    simulate, webhook, second_webhook
):
    second_webhook.answering.clear()
    site = simulate(second_webhook.url)
    site.kill("oak")
    site.wait(6, for_deliveries=False)
    site.run("oak")
    wait_for(lambda: site.wait(1 / 6, for_deliveries=False) or len(webhook.posts) == 2)
    assert webhook.titles == [FOUND, MENDED] and not second_webhook.posts
    second_webhook.answering.set()
    wait_for(lambda: site.wait(1 / 6, for_deliveries=False) or len(second_webhook.posts) == 2)
    assert second_webhook.titles == [FOUND, MENDED]
