"""The site's health for Prometheus. It holds no occupancy, and so no sign of a pause."""

import asyncio
from collections.abc import Iterator

from aiohttp import web
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from edge_daemon.hub.problems import ALERTS, BROKER, HISTORY, Problems, RoomCheck
from edge_daemon.hub.room import RoomHealth

_TEXT_FORMAT = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}


class HubMetrics(Collector):
    def __init__(self, site: str, problems: Problems) -> None:
        self._site = site
        self._problems = problems
        self._shown: dict[str, RoomCheck] = {}
        self._one_at_a_time = asyncio.Lock()

    async def serve(self, _: web.Request) -> web.Response:
        """It doesn't queue with the history's queries, since the history may be what is stuck."""
        async with self._one_at_a_time:
            page = await asyncio.to_thread(generate_latest, self)
        return web.Response(body=page, headers=_TEXT_FORMAT)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        hub = _gauge("hub_problem", "1 while the hub has this problem.", "code")
        found = self._problems.of_hub()
        for code in sorted({BROKER, HISTORY, ALERTS, *found}):
            hub.add_metric([self._site, code], code in found)
        health = _gauge("room_health", "1 for the room's present health.", "room", "name", "health")
        problem = _gauge("room_problem", "1 for each problem of the room.", "room", "name", "code")
        self._shown = {
            room: _without_rest(check, self._shown.get(room))
            for room, check in self._problems.of_rooms().items()
        }
        for room, check in self._shown.items():
            health.add_metric([self._site, room, check.name, check.health], 1)
            for code in check.problems:
                problem.add_metric([self._site, room, check.name, code], 1)
        yield from (hub, health, problem)


def _without_rest(check: RoomCheck, before: RoomCheck | None) -> RoomCheck:
    """A pause shows that somebody is there, so a resting room goes on looking as it did."""
    if check.health != RoomHealth.RESTING:
        return check
    if before is None or not before.running:
        return check._replace(health=RoomHealth.OK)
    hidden = {code: text for code, text in before.problems.items() if not check.would_show(code)}
    return check._replace(health=before.health, problems=hidden | check.problems)


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"hushcount_{name}", meaning, labels=["site", *labels])
