"""A scripted week through a real broker, with answers worked out by hand.

It runs from Wednesday 21 to Tuesday 27 October 2026 in Berlin, whose Sunday has 25 hours.
"""

import csv
import io
import socket
from datetime import datetime
from zoneinfo import ZoneInfo

from edge_daemon.host.clock import SimulatedClock
from edge_daemon.hub import feed
from edge_daemon.messages.summary import Summary
from tests.rig.hub import greeting, publish, state, write_hub_config
from tests.rig.waiting import wait_for

BERLIN = ZoneInfo("Europe/Berlin")
ROOMS = "room,floor,capacity\nboard,1,12\nhuddle,1,4\nattic,2,30\nghost,2,6\n"
STEP_S = 300
WEEK = {"from": "2026-10-21", "to": "2026-10-27"}
WORKDAYS = (21, 22, 23, 26, 27)


def at(day, hour, minute=0):
    return datetime(2026, 10, day, hour, minute, tzinfo=BERLIN).timestamp()


# (begin, end, participants, the range's high end)
MEETINGS = {
    "board": [*((at(d, 9), at(d, 10), 3, 4) for d in WORKDAYS), (at(27, 14), at(27, 14, 30), 5, 6)],
    "huddle": [(at(d, 8), at(d, 11), 3, 4) for d in WORKDAYS],
    "attic": [(at(26, 17), at(26, 18, 30), 2, None), (at(25, 2), at(25, 3), 1, 2)],
}
HUB_DOWN = at(22, 9, 30), at(22, 12)
BROKER_DOWN = at(26, 9), at(26, 11)
ATTIC_UNSURE = at(23, 0), at(24, 0)
CLOCK_STEPS_BACK_AT = at(27, 10)


def state_ending(room, now):
    if room == "attic" and ATTIC_UNSURE[0] < now <= ATTIC_UNSURE[1]:
        return state(None, now)
    for begin, end, people, high in MEETINGS[room]:
        if begin < now <= end + 900:  # with a quarter of an hour's hold
            return state(people, now, high, silent_minutes=int(max(now - end, 0)) // 60)
    return state(0, now, silent_minutes=20)


def summary_ending(room, now):
    last = state_ending(room, now)  # meetings and holds fill whole quarters
    people, high = last.occupancy.participants, last.occupancy.participants_high
    in_use = 15 * last.occupancy.in_use
    return Summary(now - 900, now, people, people, 15 * (people > 0), 15, in_use, 15, high)


def play_week(broker, config, start_hub):
    """`board` sends states and summaries, `huddle` summaries alone, and `attic` states alone."""
    clock = SimulatedClock(at(21, 0))
    queued, sent, stepped = [], [], False

    def join():
        client = broker.subscribe("unused").client
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        hub.wait_subscribed(client)
        for room in MEETINGS:
            publish(client, room, *greeting(STEP_S))
        return client

    hub = start_hub(config, clock)
    client = join()
    while (now := clock.wall()) <= at(28, 0):
        if now == HUB_DOWN[1]:
            hub = start_hub(config, clock)
            hub.wait_subscribed(client)
            queued += sent[-30:-18]  # QoS 1 may repeat what an earlier run of the hub has stored
        if now == BROKER_DOWN[1]:
            broker.start("allow_anonymous true", "set_tcp_nodelay true")
            client = join()
        if now % 900 == 0 and now > at(21, 0):
            queued += [(room, summary_ending(room, now)) for room in ("board", "huddle")]
        if not BROKER_DOWN[0] < now < BROKER_DOWN[1]:
            for room in ("board", "attic"):
                publish(client, room, state_ending(room, now))
            for room, summary in queued:
                publish(client, room, summary, summary)
            sent, queued = sent + queued, []
            if not HUB_DOWN[0] < now < HUB_DOWN[1]:
                hub.catch_up(client)
        if now == HUB_DOWN[0]:
            hub.stop()
        if now == BROKER_DOWN[0]:
            broker.stop()
            wait_for(lambda: not hub.hub.site.connected)  # noqa: B023
        if now == CLOCK_STEPS_BACK_AT and not stepped:
            clock.wall_offset -= 1800
            stepped = True
        clock.sleep(STEP_S)
    hub.stop()
    return start_hub(config, clock)


def figures(report, *fields):
    return {room["room"]: tuple(room[field] for field in fields) for room in report["rooms"]}


def test_a_scripted_week_gives_exactly_the_right_report(
    mosquitto, tmp_path, database, start_hub, monkeypatch
):
    monkeypatch.setattr(feed, "GATHER_S", 0)  # each of its 2,000 steps waits for the hub
    broker = mosquitto.start("allow_anonymous true", "set_tcp_nodelay true")
    config = write_hub_config(tmp_path, broker.port, ROOMS, history={"database": database})
    hub = play_week(broker, config, start_hub)

    report = hub.get("use", **WEEK)
    assert report["hours"] == 50
    # Summaries make up for the hub's stop and the broker's. Without them, those cost 2.5 h and 2 h,
    # and the attic was unsure for Friday's 10.
    assert figures(report, "hours_heard", "share_heard", "hours_in_use", "share_in_use") == {
        "board": (50, 1, 5.5, 0.11),
        "huddle": (50, 1, 15, 0.3),
        "attic": (35.5, 0.71, 1, 0.028),
        "ghost": (0, 0, None, None),
    }
    groups = (
        "typical_group",
        "usual_high",
        "peak_group",
        "peak_group_high",
        "rarely_used",
        "too_big",
    )
    assert figures(report, *groups) == {
        "board": (3, 4, 5, 6, False, True),
        "huddle": (3, 4, 3, 4, False, False),
        "attic": (2, None, 2, None, True, False),  # 2 in 30 seats, but its range was open
        "ghost": (None,) * 6,
    }

    always = hub.get("use", **WEEK, start="00:00", end="24:00", days="1,2,3,4,5,6,7")
    assert always["hours"] == 7 * 24 + 1
    assert figures(always, "hours_heard", "hours_in_use")["attic"] == (169 - 2.5 - 2 - 24, 3.5)
    nights = hub.get("use", **WEEK, start="18:00", end="02:15", days="1,7")
    assert figures(nights, "hours_in_use")["attic"] == (0.5 + 2 * 0.25,)

    sunday = hub.get("history", room="attic", date="2026-10-25")
    used = [quarter["start"][11:] for quarter in sunday["quarters"] if quarter["in_use_s"]]
    assert len(sunday["quarters"]) == 100
    assert used == [f"02:{m:02}:00+0{zone}:00" for zone in (2, 1) for m in (0, 15, 30, 45)]
    heat = hub.get("history", room="board")["heat_map"]
    assert [day[9] for day in heat] == [1, 1, 1, 1, 1, 0, 0]  # before and after the change
    assert heat[2][10] == 0  # the hold
    assert hub.get("history", room="attic")["heat_map"][3][10] is None  # the hub's stop

    table = csv.DictReader(io.StringIO(hub.fetch("use.csv", **WEEK).decode("utf-8-sig")))
    assert [(row["room"], row["hours_in_use"], row["too_big"]) for row in table] == [
        ("board", "5.5", "yes"),
        ("huddle", "15.0", "no"),
        ("attic", "1.0", "no"),
        ("ghost", "", ""),
    ]
