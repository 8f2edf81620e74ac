"""A recording through a sealed ear and the real loop, on a clock that never waits."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from edge_daemon.config.room import Config
from edge_daemon.host.clock import SimulatedClock
from edge_daemon.messages.state import FIELDS
from edge_daemon.monitor.activity import Activity
from edge_daemon.outputs.output import Report
from edge_daemon.sensor.fork_server import ForkServer
from edge_daemon.sensor.loop import Loop
from edge_daemon.sensor.room import tracker_for
from edge_daemon.sensor.supervision import Ear, assignment_for


def replay(
    config: Config, recording: Path, fork_server: ForkServer, show: Callable[[dict[str, Any]], None]
) -> None:
    clock, activity, windows = SimulatedClock(0), Activity(), 0

    def publish(report: Report) -> str:
        nonlocal windows
        values = report.state.values() if report.state else dict.fromkeys(FIELDS)
        start_s = round(windows * config.sampling.interval_s, 3)
        show({"start_s": start_s, **values, "reason": report.reason})
        windows += 1
        return report.reason

    tracker = tracker_for(config, fork_server.model(config.model).confusion)
    ear = Ear(fork_server, assignment_for(config, recording), clock, activity)
    Loop(config.sampling, ear, tracker, publish, clock, activity, ear_keeps_time=True).run()
