"""Watch the list of problems, send what changes, and remember it through a restart."""

import json
import logging
import time
from collections.abc import Mapping
from pathlib import Path

from edge_daemon.config.hub import AlertSettings
from edge_daemon.host.clock import Clock
from edge_daemon.host.state_file import StateFile
from edge_daemon.hub.alerts.destinations import read_destinations
from edge_daemon.hub.alerts.incidents import Change, Incident, Incidents, Problem
from edge_daemon.hub.alerts.outbox import Outbox
from edge_daemon.hub.problems import ALERTS, BROKER, HISTORY, Problems, RoomCheck
from edge_daemon.hub.room import RoomHealth
from edge_daemon.mqtt.client import MAX_BACKOFF_S

log = logging.getLogger(__name__)

# Time enough for a hub that has just started to reach its broker.
_SHORTEST_WAIT_S = 3
_CHECKS_IN_A_WAIT = 20
_LONGEST_BETWEEN_CHECKS_S = 10
_LONGEST_REJOIN_S = 2 * MAX_BACKOFF_S
_CLOSING_S = 3
# A sensor that was never installed has not broken, and failed alerts are for Health to show.
_NO_ALERT = (RoomHealth.NEVER_SEEN, ALERTS)


class Alerter:
    def __init__(
        self, site: str, settings: AlertSettings, problems: Problems, memory: Path, clock: Clock
    ) -> None:
        destinations = read_destinations(settings.urls_file)
        after_s = max(60 * settings.after_minutes, _SHORTEST_WAIT_S)
        self._check_every_s = min(after_s / _CHECKS_IN_A_WAIT, _LONGEST_BETWEEN_CHECKS_S)
        self._problems = problems
        self._clock = clock
        self._checked_at = clock.monotonic()
        self._rejoin_s = 0.0
        self._memory = StateFile(memory)
        known, unsent = _recall(self._memory)
        self._incidents = Incidents(after_s, known)
        self._outboxes = [Outbox(site, destination, clock) for destination in destinations]
        still_open = [Change(each.problem, mended=False) for each in known if each.raised]
        for outbox in self._outboxes:
            # A new URL, or one that has been corrected, has not heard of the open problems.
            outbox.add(unsent.get(outbox.destination.digest, still_open))

    def run_if_due(self) -> None:
        delivered = [outbox.collect() for outbox in self._outboxes]
        changes = []
        if (elapsed_s := self._clock.monotonic() - self._checked_at) >= self._check_every_s:
            self._checked_at += elapsed_s
            changes = self._check(elapsed_s)
        for outbox in self._outboxes:
            outbox.add(changes)
            outbox.send_if_due()
        if changes or any(delivered):
            self._save()
        failures = [outbox.problem for outbox in self._outboxes if outbox.problem]
        self._problems.of_alerts = " ".join(failures) or None

    def close(self) -> None:
        """An alert that is just arriving must not be sent again at the next start."""
        deadline = time.monotonic() + _CLOSING_S
        for outbox in self._outboxes:
            outbox.collect(max(deadline - time.monotonic(), 0))
        self._save()

    def _check(self, elapsed_s: float) -> list[Change]:
        of_hub, rooms = self._problems.of_hub(), self._problems.of_rooms()
        present = [Problem("", code, "", text) for code, text in of_hub.items()]
        for room, check in rooms.items():
            present += [Problem(room, code, check.name, t) for code, t in check.problems.items()]
        # Sensors back off while the broker is away, so they may take as long again to rejoin.
        self._rejoin_s += elapsed_s if BROKER in of_hub else -elapsed_s
        self._rejoin_s = min(max(self._rejoin_s, 0), _LONGEST_REJOIN_S)
        ignored = (*_NO_ALERT, RoomHealth.SILENT) if self._rejoin_s else _NO_ALERT
        if HISTORY not in of_hub:  # or the hub may not know all its rooms
            self._incidents.keep_only(set(rooms))
        return self._incidents.update(
            elapsed_s,
            [problem for problem in present if problem.code not in ignored],
            lambda problem: _is_gone(problem, rooms),
        )

    def _save(self) -> None:
        memory = {
            "incidents": [
                (each.problem, each.raised, each.mendings) for each in self._incidents.reported()
            ],
            "unsent": {
                outbox.destination.digest: list(outbox.unsent.values()) for outbox in self._outboxes
            },
        }
        self._memory.save(json.dumps(memory).encode())
        if self._memory.failed:
            log.warning("Can't write %s, so a restart may repeat alerts.", self._memory.path)


def _is_gone(problem: Problem, rooms: Mapping[str, RoomCheck]) -> bool:
    """Of a problem that is not on the list now. It may be merely out of sight."""
    if not problem.room:
        return True
    return problem.room in rooms and rooms[problem.room].would_show(problem.code)


def _recall(memory: StateFile) -> tuple[list[Incident], dict[str, list[Change]]]:
    if (content := memory.load()) is None:
        return [], {}
    try:
        saved = json.loads(content)
        known = [
            Incident(Problem(*problem), raised, mendings)
            for problem, raised, mendings in saved["incidents"]
        ]
        unsent = {
            digest: [Change(Problem(*problem), mended) for problem, mended in changes]
            for digest, changes in saved["unsent"].items()
        }
    except (ValueError, TypeError, KeyError, AttributeError):
        log.warning("Can't read %s, so alerts that were sent may be sent again.", memory.path)
        return [], {}
    return known, unsent
