"""The JSON API of docs/hub-api.md. Queries of the history run off the event loop."""

import asyncio
import json
import secrets
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import fields
from datetime import date, datetime, time
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from aiohttp import web

from edge_daemon import __version__
from edge_daemon.config.hub import HubConfig
from edge_daemon.host.clock import Clock, iso_time
from edge_daemon.hub.bacnet.points import points_list
from edge_daemon.hub.bookings.report import BookedUse, booked_use, bookings_of_day
from edge_daemon.hub.bookings.store import BookingStore
from edge_daemon.hub.export import as_csv
from edge_daemon.hub.history import headcounts
from edge_daemon.hub.history.database import HistoryFailed
from edge_daemon.hub.history.recorder import HistoryRecorder
from edge_daemon.hub.history.store import History
from edge_daemon.hub.problems import Problems
from edge_daemon.hub.reports import accuracy, trend, usage
from edge_daemon.hub.reports.periods import WEEKDAYS, BadQuery, ReportPeriod, parse_date
from edge_daemon.hub.room import WatchedRoom
from edge_daemon.hub.roster import CannotRetire
from edge_daemon.hub.site import Site
from edge_daemon.hub.web import headcount_entry
from edge_daemon.hub.web.metrics import HubMetrics

Query = Mapping[str, str]
Answer = Callable[[Query], Any]
_COMPRESSED_ABOVE_BYTES = 20_000
# More would only share the one core, and multiply the memory.
_QUERIES_AT_ONCE = 2


def refusal(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status)


class Api:
    def __init__(
        self,
        config: HubConfig,
        zone: ZoneInfo,
        site: Site,
        history: History,
        bookings: BookingStore,
        recorder: HistoryRecorder,
        problems: Problems,
        clock: Clock,
        simulated: bool,
    ) -> None:
        self._hours = config.working_hours
        self._device_id = config.bacnet.device_id if config.bacnet else None
        self._zone = zone
        self._site = site
        self._history = history
        self._bookings = bookings
        self._recorder = recorder
        self._problems = problems
        self._metrics = HubMetrics(config.site, problems)
        self._clock = clock
        self._queries = asyncio.Semaphore(_QUERIES_AT_ONCE)
        # A cursor from an earlier run of the hub means nothing to this one.
        self._run = secrets.token_hex(4)
        self._about = {
            "site": config.site,
            "version": __version__,
            "time_zone": zone.key,
            "working_hours": {key: f"{at:%H:%M}" for key, at in vars(self._hours).items()},
            "notice": {**vars(config.notice), "keep_days": config.history.keep_days},
            "simulated": simulated,
            "login": bool(config.web.users_file),
            "bacnet_device": self._device_id,
            "alerts": bool(config.alerts),
        }

    def routes(self) -> list[web.RouteDef]:
        live = {"site": self._status, "rooms": self._rooms, "changes": self._changes}
        stored: dict[str, Answer] = {
            "history": self._room,
            "use": self._use,
            "use.csv": self._use_csv,
            "trend": self._trend,
            "accuracy": self._accuracy,
            "accuracy.csv": self._accuracy_csv,
        }
        if self._device_id is not None:
            stored["points.csv"] = self._points
        reads = [
            web.get(f"/api/{name}", self._handler(answer, slow=name in stored))
            for name, answer in (live | stored).items()
        ]
        reads.append(web.get("/metrics", self._metrics.serve))
        # The server guards every POST against other sites.
        enter = partial(headcount_entry.enter, self._site, self._history)
        undo = partial(headcount_entry.undo, self._history)
        return [
            *reads,
            web.post("/api/retire", self._retire),
            web.post("/api/headcounts", partial(_write, enter)),
            web.post("/api/headcounts/undo", partial(_write, undo)),
        ]

    async def _retire(self, request: web.Request) -> web.Response:
        room = (await _json_object(request)).get("room")
        if not isinstance(room, str):
            return refusal(400, 'Send JSON such as {"room": "oak"}.')
        if room not in self._names():
            return refusal(404, "There is no such room.")
        try:
            self._site.retire(room)
        except CannotRetire as error:
            return refusal(409, str(error))
        return web.json_response({"room": room})

    def _handler(
        self, answer: Answer, slow: bool
    ) -> Callable[[web.Request], Awaitable[web.Response]]:
        async def handle(request: web.Request) -> web.Response:
            try:
                if slow:
                    async with self._queries:
                        result = await asyncio.to_thread(answer, request.query)
                else:
                    result = answer(request.query)
            except BadQuery as error:
                return refusal(400, str(error))
            except HistoryFailed as error:
                return refusal(503, str(error))
            if isinstance(result, web.Response):
                return result
            body = json.dumps(result, separators=(",", ":"))
            response = web.json_response(text=body)
            if len(body) > _COMPRESSED_ABOVE_BYTES:
                response.enable_compression()
            return response

        return handle

    def _status(self, _: Query) -> dict[str, Any]:
        return {
            **self._about,
            "now": iso_time(self._clock.wall()),
            "today": self._today().isoformat(),
            "connected": self._site.connected,
            "connection": self._site.connection,
            "hears_sensors": self._site.hears_sensors,
            "history_problem": self._recorder.problem,
            "alerts_failing": bool(self._problems.of_alerts),
            "warnings": self._problems.warnings(),
            "messages": self._site.messages,
        }

    def _rooms(self, _: Query) -> list[dict[str, Any]]:
        return self._site.rooms(WatchedRoom.describe)

    def _changes(self, query: Query) -> dict[str, Any]:
        run, _, revision = query.get("after", "").partition("-")
        after = int(revision[:20]) if run == self._run and revision.isdecimal() else 0
        after, whole, rooms = self._site.changes(WatchedRoom.describe, after)
        cursor = f"{self._run}-{after}"
        return {"cursor": cursor, "all": whole, "rooms": rooms, "site": self._status(query)}

    def _room(self, query: Query) -> dict[str, Any] | web.Response:
        room, day = query.get("room", ""), parse_date(query, "date", self._today())
        if room not in self._names() and not self._history.rooms(only=room):
            return refusal(404, "There is no such room.")
        return {
            "room": room,
            "date": day.isoformat(),
            "quarters": usage.timeline(self._history, room, day, self._zone),
            "bookings": bookings_of_day(self._bookings, room, day, self._zone),
            **usage.heat_map(self._history, room, self._today(), self._zone),
        }

    def _use(self, query: Query) -> dict[str, Any]:
        period = ReportPeriod.parse(query, self._today(), self._hours)
        starts, now = period.starts(self._zone), self._clock.wall()
        hours, rooms = usage.report(self._history, starts, now, self._names(), query.get("room"))
        booked = booked_use(self._bookings, starts, now, query.get("room"))
        rows = [vars(use) | vars(booked.get(use.room, BookedUse())) for use in rooms]
        return {**period.describe(), "hours": hours, "rooms": rows}

    def _use_csv(self, query: Query) -> web.Response:
        report = self._use(query)
        covered = {key: report[key] for key in ("from", "to", "start", "end")}
        covered["days"] = " ".join(WEEKDAYS[day - 1] for day in report["days"])
        covered["time_zone"] = self._zone.key
        header = [*(field.name for field in (*fields(usage.Use), *fields(BookedUse))), *covered]
        table = as_csv(header, ((row | covered).values() for row in report["rooms"]))
        label = "simulated-use" if self._about["simulated"] else "use"
        return _download(f"{label}-{report['from']}-to-{report['to']}.csv", table)

    def _trend(self, query: Query) -> dict[str, Any]:
        period = ReportPeriod.parse(query, self._today(), self._hours)
        return trend.report(self._history, period, self._zone, self._clock.wall())

    def _accuracy(self, query: Query) -> dict[str, Any]:
        since = 0.0
        if "from" in query:
            first = parse_date(query, "from", self._today())
            since = datetime.combine(first, time(), self._zone).timestamp()
        rooms = {room.room: room for room in self._history.rooms().values()}
        return accuracy.report(headcounts.by_room(self._history, since), rooms)

    def _accuracy_csv(self, query: Query) -> web.Response:
        rooms = self._accuracy(query)["rooms"]
        rows = ((room | {"advice": " ".join(room["advice"])}).values() for room in rooms)
        label = "simulated-accuracy" if self._about["simulated"] else "accuracy"
        return _download(f"{label}-{self._today()}.csv", as_csv(accuracy.ROOM_FIELDS, rows))

    def _points(self, _: Query) -> web.Response:
        assert self._device_id is not None
        return _download("bacnet-points.csv", points_list(self._site, self._device_id))

    def _names(self) -> set[str]:
        return set(self._site.rooms(lambda room: room.listing.room))

    def _today(self) -> date:
        return datetime.fromtimestamp(self._clock.wall(), self._zone).date()


async def _write(action: Callable[[dict[str, Any]], Any], request: web.Request) -> web.Response:
    """It succeeds only once the history has it, and never waits behind a report."""
    try:
        return web.json_response(await asyncio.to_thread(action, await _json_object(request)))
    except BadQuery as error:
        return refusal(400, str(error))
    except headcount_entry.NoSuchRoom:
        return refusal(404, "There is no such room.")
    except HistoryFailed as error:
        return refusal(503, str(error))


async def _json_object(request: web.Request) -> dict[str, Any]:
    """Empty if the body is anything else."""
    try:
        body = json.loads(await request.read())
    except (ValueError, RecursionError):
        return {}
    return body if isinstance(body, dict) else {}


def _download(name: str, table: bytes) -> web.Response:
    saved_as = {"Content-Disposition": f'attachment; filename="{name}"'}
    return web.Response(body=table, content_type="text/csv", charset="utf-8", headers=saved_as)
