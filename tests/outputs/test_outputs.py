import json

import pytest

from edge_daemon.config.room import Config
from edge_daemon.outputs.output import Report
from edge_daemon.outputs.plain import PlainNumbers, PlainOccupied
from edge_daemon.outputs.summaries import Summaries
from tests.rig.parts import NOON, check_schema, report

CONFIG = Config("hq", "lab")


def test_state_is_as_documented_under_any_prefix_and_script(broker, publish):
    heard = broker.subscribe()
    publisher = publish(broker.port, {"topic_prefix": "acme/bâtiment 1"}, "会議室 3")
    for participants in (None, 0, 3, 10):
        publisher.report(report(participants))
    heard.wait_count("state", 4)
    assert {message.topic.rpartition("/")[0] for message in heard.messages} == {
        "acme/bâtiment 1/hq/会議室 3"
    }
    assert heard.json("state")[2] == {
        "time": "2026-12-31T12:00:00Z",
        "talkers": 3,
        "participants": 3,
        "participants_low": 3,
        "participants_high": 3,
        "occupied": True,
        "silent_minutes": 0,
    }
    assert len(heard.payloads("status")) == 1
    for state in heard.json("state"):
        check_schema("state", state)


def test_summaries_only_publishes_no_live_state(broker, publish, clock):
    heard = broker.subscribe()
    publisher = publish(broker.port, summaries_only=True)
    clock.sleep(20)
    publisher.report(report(3, clock.wall()))
    publisher.close()
    heard.wait_count("summary", 1)
    assert {m.topic.rpartition("/")[2] for m in heard.messages} == {
        "summary",
        "availability",
        "status",
    }


def test_plain_values_fail_safe():
    outputs, kept = (PlainNumbers(CONFIG), PlainOccupied(CONFIG)), {}

    def controller_after(event):
        news = {m.topic.rpartition("/")[2]: m.payload for output in outputs for m in event(output)}
        kept.update(news)
        return (kept["valid"], kept["occupied"]), {
            k: v for k, v in news.items() if k not in ("valid", "occupied")
        }

    assert controller_after(lambda o: o.on_connect()) == (("0", "1"), {})
    assert controller_after(lambda o: o.on_report(report(None))) == (("0", "1"), {})
    flags, numbers = controller_after(lambda o: o.on_report(report(10)))
    assert (flags, numbers["participants"], numbers["participants_high"]) == (
        ("1", "1"),
        "10",
        "10",
    )
    for loss in (lambda o: o.on_report(Report(NOON, "no_signal")), lambda o: o.on_connect()):
        flags, numbers = controller_after(lambda o: o.on_report(report(0)))
        assert (flags, numbers["participants"]) == (("1", "0"), "0")
        assert controller_after(loss) == (("0", "1"), {})


def test_home_assistant_is_told_again_when_it_restarts(broker, publish):
    heard = broker.subscribe()
    publish(broker.port, room="{{ 1 - 1 }}", home_assistant=True)
    heard.wait_count("config", 1)
    heard.client.publish("homeassistant/status", "online")
    heard.wait_count("config", 2)
    discovery = heard.json("config")[0]
    assert discovery["state_topic"] == "hushcount/hq/{{ 1 - 1 }}/state"
    assert {c["value_template"] for c in discovery["components"].values()} == {
        f"{{{{ value_json.{field} }}}}" for field in report(1).reading.fields()
    }


@pytest.fixture
def summarise(clock):
    output = Summaries(CONFIG, clock)

    def summarise(*stretches):
        """Each stretch is minutes, and participants or a reason for not hearing."""
        sent = []
        for minutes, what in stretches:
            for _ in range(round(3 * minutes)):
                clock.sleep(20)
                now = clock.wall()
                sent += output.on_report(
                    Report(now, what) if isinstance(what, str) else report(what, now)
                )
        for message in sent:
            check_schema("summary", json.loads(message.payload))
        return [list(json.loads(message.payload).values()) for message in sent]

    return summarise


def test_a_summary_covers_only_what_was_heard(summarise):
    assert summarise((5, 4), (5, "no_signal"), (5, 0), (15, "quiet_hours"), (15, None)) == [
        ["2026-12-31T12:00:00Z", "2026-12-31T12:15:00Z", 2.0, 4, 5.0, 10.0],
        ["2026-12-31T12:15:00Z", "2026-12-31T12:30:00Z", None, None, None, 0.0],
        ["2026-12-31T12:30:00Z", "2026-12-31T12:45:00Z", None, None, None, 15.0],
    ]


@pytest.mark.parametrize("step_s", [86_400 * 365, -3600])
def test_a_clock_step_invents_no_period_and_loses_no_minute(summarise, clock, step_s):
    summarise((5, 2))
    clock.wall_offset += step_s
    assert [summary[2:] for summary in summarise((10, 3))] == [[2, 2, 5, 5], [3, 3, 10, 10]]
