"""The default topics: availability, status and state, and the optional diagnostics."""

from typing import Any

from edge_daemon import __version__
from edge_daemon.config.room import Config
from edge_daemon.messages.topics import room_topic
from edge_daemon.outputs.output import LISTENING, Message, Output, Report, as_json, retained


class Availability(Output):
    def __init__(self, config: Config, model: str) -> None:
        self._topic = room_topic(config)
        self._about = {
            "name": config.name,
            "version": __version__,
            "model": model,
            "interval_s": config.sampling.interval_s,
        }
        self._reason: str | None = None

    def will(self) -> Message:
        return retained(f"{self._topic}/availability", "offline")

    def on_connect(self) -> list[Message]:
        if self._reason is None:
            return []
        online = self._reason == LISTENING
        return [
            retained(f"{self._topic}/status", as_json({"reason": self._reason, **self._about})),
            retained(f"{self._topic}/availability", "online" if online else "offline"),
        ]

    def on_report(self, report: Report) -> list[Message]:
        changed, self._reason = report.reason != self._reason, report.reason
        return self.on_connect() if changed else []


class State(Output):
    def __init__(self, config: Config) -> None:
        self._topic = f"{room_topic(config)}/state"

    def on_report(self, report: Report) -> list[Message]:
        return [Message(self._topic, as_json(report.state()))] if report.reading else []


class Diagnostics(Output):
    def __init__(self, config: Config) -> None:
        self._topic = f"{room_topic(config)}/diagnostics"

    def on_diagnostics(self, record: dict[str, Any]) -> list[Message]:
        return [Message(self._topic, as_json(record))]
