import json
import re
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_daemon.config.spreadsheet import ListedRoom
from edge_daemon.host.clock import SimulatedClock, iso_time
from edge_daemon.hub.history.buffer import HistoryBuffer
from edge_daemon.hub.history.quarters import Account, Figures, Part, merged
from edge_daemon.hub.room import WatchedRoom
from edge_daemon.messages.state import Basis
from edge_daemon.messages.status import LISTENING, Heartbeat
from edge_daemon.messages.summary import Summary
from edge_daemon.messages.topics import Topics
from edge_daemon.outputs.summaries import Summaries
from tests.rig.history import DAY_S, Recording, summary
from tests.rig.hub import greeting, publish, state, topic, write_hub_config
from tests.rig.parts import NOON, ROOT
from tests.rig.sensor import patched
from tests.rig.waiting import wait_for


@pytest.fixture
def recording(tmp_path):
    return Recording(tmp_path)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 2000), st.integers(1, 900), st.booleans()), max_size=30))
def test_no_order_of_states_and_summaries_counts_a_second_twice(spans):
    buffer, stored, covered = HistoryBuffer(), {}, set()
    for begin, length, is_summary in spans:
        end = min(begin + length, begin - begin % 900 + 900) if is_summary else begin + length
        covered.update(range(begin, end))
        if is_summary:
            minutes = (end - begin) / 60
            buffer.add_summary("lab", Summary(begin, end, 2, 2, *[minutes] * 4), 0)
        else:
            buffer.add_state("lab", state(2), begin, end)
    for part in 2 * buffer.drain():
        stored[part.quarter] = merged(stored.get(part.quarter), part.account)
    for start, (_, figures) in stored.items():
        assert (
            0 < figures.in_use_s == figures.heard_s <= len(covered & {*range(start, start + 900)})
        )
    assert bool(stored) == bool(spans)


def test_a_summary_replaces_a_poorer_account_of_its_quarter(recording):
    recording.clock.sleep(898)
    recording.talk(20, people=0)
    assert recording.stored() == (2, 0, 0, 0, 0)
    recording.send(summary(0, 15, 15, people=6))
    assert recording.stored() == (900, 900, 5400, 6, 7)


def test_states_keep_the_time_that_a_summary_does_not_cover(recording):
    recording.talk(300)
    recording.clock.sleep(560)
    recording.talk(40, people=3)
    recording.send(summary(7, 15, 4))
    assert recording.stored() == (13 * 60, 9 * 60, 360 * 3 + 180 * 2, 3, 4)


def test_a_summary_leaves_a_whole_quarter_of_states_as_it_is(recording):
    recording.talk(900)
    recording.send(summary(0, 15, 15, people=4))
    assert recording.stored() == (900, 900, 2700, 3, 4)


def test_use_is_stored_by_basis_and_presence_is_no_group(tmp_path, database):
    recording = Recording(tmp_path, database)
    recording.talk(100, 4, basis=Basis.SEATS)
    recording.talk(200, 2, basis=Basis.VOICES)
    recording.talk(400, 1, high=None, basis=Basis.PRESENCE)
    recording.talk(40, 2)
    assert recording.figures() == Figures(740, 740, 880, 1220, 4, 5, 0, 100, 200, 400)
    assert recording.use()[0].typical_group == 3  # 880 over the 340 s in which it could count


def test_a_quarter_of_presence_alone_is_use_with_no_group(recording):
    recording.clock.sleep(900)
    bases = {"minutes_seats": 0, "minutes_voices": 0, "minutes_presence": 9.9}
    recording.send(summary(0, 15, 10, people=1, peak_high=10, **bases))
    assert recording.figures() == Figures(900, 600, presence_s=600)
    assert (recording.use()[0].hours_in_use, recording.use()[0].typical_group) == (0.17, None)


def test_the_same_meetings_are_stored_alike_as_states_and_as_summaries(tmp_path):
    rooms = [ListedRoom(room, capacity=12) for room in ("states", "summaries")]
    recording = Recording(tmp_path, listed=rooms)
    output = Summaries(Topics("hushcount", "hq", "summaries"), 20, recording.clock)
    recording.send(state(0, NOON), room="states")
    for step in range(360):  # two hours of meetings of half an hour, each range open at first
        recording.clock.sleep(20)
        now, minute = recording.clock.wall(), step // 3 % 30
        said = state(3, now, None if minute < 2 else 4, basis=Basis.SEATS)
        if minute >= 24:
            said = state(1, now, None, basis=Basis.PRESENCE)
        recording.send(said, room="states")
        for message in output.on_report(SimpleNamespace(time=now, state=said, reason=LISTENING)):
            recording.site.take(message.topic, message.payload)
    for start in range(NOON, NOON + 7200, 900):
        assert recording.figures(start, "states") == recording.figures(start, "summaries")
    assert [use.too_big for use in recording.use()] == [True, True]


def test_a_gap_in_states_is_unknown(recording):
    recording.talk(100)
    recording.clock.sleep(500)
    recording.talk(100, people=5)
    assert recording.stored() == (220, 220, 100 * 3 + 120 * 5, 5, 6)


def test_a_sensor_restarted_within_a_quarter_has_both_its_summaries_counted(recording):
    recording.clock.sleep(900)
    recording.send(summary(0, 5, 4))
    recording.recorder.write()
    recording.send(summary(0, 5, 4), summary(7, 15, 2))
    assert recording.stored() == (13 * 60, 6 * 60, 12 * 60, 2, 3)


def test_time_in_which_a_summarising_room_was_unsure_is_unknown(recording):
    recording.clock.sleep(900)
    recording.send(summary(0, 15, 0, minutes_known=4))
    assert recording.stored() == (240, 0, 0, 0, 0)


def test_a_summary_that_cannot_tell_use_from_the_hold_is_not_kept(recording):
    recording.clock.sleep(900)
    fields = json.loads(summary(0, 15, 5).encode())
    for name in ("minutes_in_use", "minutes_known", "peak_high"):
        del fields[name]
    news = recording.site.take(topic("lab", Summary), json.dumps(fields).encode())
    assert news.said == "unreadable summary"
    assert recording.stored() is None


def test_stored_use_that_includes_the_hold_stays_marked(recording):
    recording.talk(60)
    (number,) = recording.history.rooms()
    marked = Account.from_stored(900, None, *Figures(900, 900, 1800, 9000, 2, 10, includes_hold=1))
    assert not recording.use()[0].includes_hold
    recording.history.write([Part("lab", NOON + 900, marked)], {"lab": number})
    assert recording.use()[0].includes_hold


def test_a_summary_from_the_future_is_not_kept(recording):
    recording.send(summary(15, 30, 5))
    assert recording.stored(NOON + 900) is None


def test_a_sensor_with_a_wrong_clock_is_filed_under_the_hubs(recording):
    recording.talk(120, clock_error_s=-40 * DAY_S)
    assert recording.stored()[0] == 100


def test_summaries_from_a_wrong_clock_are_moved_by_its_error(recording):
    for _ in range(3):
        recording.clock.sleep(300)
        recording.send(*greeting(300), Heartbeat(recording.clock.wall() + DAY_S + 30))
    recording.send(summary(0, 15, 5, shift_s=DAY_S))
    assert (recording.stored(NOON - 900)[:2], recording.stored()[:2]) == ((30, 10), (870, 290))


@pytest.mark.parametrize(
    ("seconds", "people", "too_big"),
    [
        (60, 5, True),  # a range of up to 6, but only for a minute
        (900, 5, False),  # half of the seats, but it could well be 6
        (20, 6, False),
    ],
)
def test_a_room_is_too_big_only_if_the_ranges_high_end_agrees(tmp_path, seconds, people, too_big):
    recording = Recording(tmp_path, listed=[ListedRoom("lab", capacity=10)])
    recording.talk(3600, people=2)
    recording.talk(seconds, people)
    assert (recording.use()[0].typical_group, recording.use()[0].too_big) == (2, too_big)


def test_a_room_heard_for_under_half_the_time_is_not_judged(recording):
    recording.talk(3580, people=0)
    assert recording.use()[0].rarely_used is None
    recording.talk(20, people=0)
    assert recording.use()[0].rarely_used


def test_old_rows_are_deleted_and_other_sites_are_left_alone(tmp_path, database):
    ours = Recording(tmp_path, database, keep_days=2)
    theirs = Recording(tmp_path, database, site="annex")
    ours.talk(60)
    theirs.talk(100)
    ours.clock.sleep(2 * DAY_S - 100)
    ours.upkeep.run_if_due()
    assert ours.stored()[0] == 60
    ours.clock.sleep(3600)
    ours.upkeep.run_if_due()
    assert ours.stored() is None and ours.use() == []
    assert theirs.stored()[0] == 100 and theirs.use()[0].hours_heard == 0.03


def test_a_clock_that_leaps_years_ahead_and_back_deletes_nothing(recording):
    recording.talk(60)
    for step_s in (3650 * DAY_S, -3650 * DAY_S):
        recording.clock.wall_offset += step_s
        recording.clock.sleep(3600)
        recording.upkeep.run()
        assert recording.stored()[0] == 60


def test_a_silent_room_is_remembered_with_its_time_across_a_restart(tmp_path, database):
    first = Recording(tmp_path, database)
    first.talk(60)
    first.recorder.write(last=True)
    second = Recording(tmp_path, database, NOON + DAY_S)
    second.site.take(topic("another", Summary), b"?")  # so the fault is not the hub's
    second.clock.sleep(100)
    (room,) = second.site.rooms(WatchedRoom.describe)
    assert (room["health"], room["since"]) == ("silent", "2026-12-31T12:01:00Z")


def test_what_arrives_while_postgresql_is_away_is_written_when_it_returns(
    tmp_path, postgresql, caplog
):
    recording = Recording(tmp_path, postgresql.new_database())
    recording.talk(60)
    postgresql.stop()
    try:
        recording.talk(60)
        recording.talk(60)
        recording.talk(60, room="new")
        assert "Can't use the history" in recording.recorder.problem
    finally:
        postgresql.start()
    assert recording.stored()[0] == 180 and recording.recorder.problem is None
    assert [use.hours_heard for use in recording.use()] == [0.05, 0.02]
    assert caplog.text.count("Still trying") == 1


def test_the_manuals_query_works_on_postgresql(tmp_path, postgresql):
    Recording(tmp_path, url := postgresql.new_database()).talk(900)
    (query,) = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/history.md").read_text(), re.DOTALL)
    with psycopg.connect(url) as connection:
        ((moment, room, share),) = connection.execute(query).fetchall()
    assert (moment.timestamp(), room, share) == (NOON, "lab", 1)


def test_a_later_releases_history_is_refused_untouched(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "new.sqlite")) as connection:
        connection.executescript(
            "CREATE TABLE schema_version (version); INSERT INTO schema_version VALUES (3)"
        )
        assert "schema version 3" in Recording(tmp_path, path).recorder.problem
        assert len(connection.execute("SELECT name FROM sqlite_master").fetchall()) == 1


def test_a_file_that_is_no_database_is_named_and_kept(tmp_path):
    (path := tmp_path / "rooms.csv").write_text(content := "room\n" + "lab\n" * 100)
    assert "rooms.csv: file is not a database" in Recording(tmp_path, path).recorder.problem
    assert path.read_text() == content


def test_kill_9_loses_at_most_a_minute(broker, tmp_path, database, start_hub):
    (time_file := tmp_path / "now").write_text(str(NOON))
    program = patched(
        "from edge_daemon.host.clock import Clock\n"
        f"Clock.wall = Clock.monotonic = lambda _: float(open({str(time_file)!r}).read())"
    )
    config = write_hub_config(tmp_path, broker.port, "room\nlab", history={"database": database})
    hub, client = start_hub(config, program=program), broker.subscribe("unused").client
    hub.wait_subscribed(client)

    def stored_s():
        return sum(quarter["heard_s"] for quarter in hub.get("history", room="lab")["quarters"])

    for elapsed_s in range(0, 301, 20):
        (draft := tmp_path / "draft").write_text(str(NOON + elapsed_s))
        draft.replace(time_file)
        publish(client, "lab", sent := state(3, NOON + elapsed_s))
        wait_for(lambda: hub.room("lab")["time"] == iso_time(sent.time))
        # The next state, 20 s on, would be lost as well.
        wait_for(lambda: stored_s() >= elapsed_s - 40)  # noqa: B023
    hub.kill()
    hub.wait()
    hub = start_hub(config, SimulatedClock(NOON + 320))
    assert 260 <= stored_s() <= 300
