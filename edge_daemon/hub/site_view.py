"""A site as `watch` words it: a line for each message, or a table of rooms."""

from collections import deque

from edge_daemon.hub.room import RoomHealth, WatchedRoom
from edge_daemon.hub.site import RETIRED, News, Site
from edge_daemon.limits import MAX_TALKERS
from edge_daemon.messages.state import State
from edge_daemon.messages.status import LISTENING, ONLINE_REASONS, Availability, Heartbeat, Status

_MAX_TEXT = 32
_WINDOWS_DRAWN = 20
_MOST_IN_SECONDS = 120
_BARS = "·▁▂▃▄▅▆▇▇██"
_SIGNS_OF_LIFE = (State, Heartbeat, Availability)
_HEADER = ["room", "name", "participants", "age", "availability", "reason", "air for", "history"]


def _describe(news: News) -> str | None:
    """None for the topics that `watch` doesn't print."""
    match news.said:
        case State(talkers=talkers, occupancy=occupancy, ventilate_for=people):
            occupied = {True: "yes", False: "no", None: "unknown"}[occupancy.occupied]
            counts = f"participants={_spelt(occupancy.participants)} talkers={_spelt(talkers)}"
            air = "" if people is None else f" ventilate_for={people}"
            return f"{news.room} {counts} occupied={occupied}{air}"
        case Status(reason=reason):
            return f"{news.room} reason={reason[:_MAX_TEXT]}"
        case Availability(online=online):
            claim = "unconfirmed" if news.retained else "online"
            return f"{news.room} {claim if online else 'offline'}"
        case str(remark):
            return f"{news.room} {remark}"
    return None


class SiteLines:
    """A retained `online` is `unconfirmed`, until a fresh message or a long silence settles it."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._unconfirmed: set[str] = set()
        self._silent: set[str] = set()

    def take(self, news: News) -> list[str]:
        lines = [_describe(news)]
        if news.retained and news.said == Availability(True):
            self._unconfirmed.add(news.room)
        elif news.room in self._unconfirmed and isinstance(news.said, _SIGNS_OF_LIFE):
            self._unconfirmed.remove(news.room)
            if not isinstance(news.said, Availability):
                lines.insert(0, f"{news.room} online")
        return [line for line in lines if line]

    def fallen_silent(self) -> list[str]:
        """No message tells of a sensor that has died without its will."""
        rooms = self._site.rooms(lambda room: (room.listing.room, room.online, room.health))
        silent = {name for name, online, health in rooms if online and health == RoomHealth.SILENT}
        newly, self._silent = silent - self._silent, silent
        self._unconfirmed |= newly
        return [f"{name} silent" for name in sorted(newly)]


class SiteTable:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._histories: dict[str, deque[str]] = {}

    def take(self, news: News) -> None:
        if isinstance(news.said, State):
            people = news.said.occupancy.participants
            history = self._histories.setdefault(news.room, deque(maxlen=_WINDOWS_DRAWN))
            history.append("?" if people is None else _BARS[people])
        elif news.said == RETIRED:
            self._histories.pop(news.room, None)

    def rows(self, now: float) -> list[list[str]]:
        """The header, then the rooms. Those in trouble come first."""
        rooms = self._site.rooms(lambda room: (room.health == RoomHealth.OK, self._row(room, now)))
        return [_HEADER, *(row for _, row in sorted(rooms))]

    def _row(self, room: WatchedRoom, now: float) -> list[str]:
        if room.health == RoomHealth.OK:
            availability, reason = "online", room.reason or LISTENING
        elif room.health == RoomHealth.WAITING:
            said = room.status.reason if room.status else LISTENING
            availability = "offline" if room.online is False else "unknown"
            reason = "" if said in ONLINE_REASONS else f"last said {said}"
        elif room.online is False:
            availability, reason = "offline", room.reason or "connection lost"
        else:
            availability, reason = "unknown", room.reason or room.health.replace("_", " ")
        heard_at = room.states.heard_at
        return [
            room.listing.room[:_MAX_TEXT],
            (room.name or "")[:_MAX_TEXT],
            _spelt(room.state.occupancy.participants) if room.state else "-",
            "-" if heard_at is None else _age(now - heard_at),
            availability,
            reason[:_MAX_TEXT],
            str(room.ventilate_for),
            "".join(self._histories.get(room.listing.room, ())),
        ]


def _spelt(count: int | None) -> str:
    return {None: "unknown", MAX_TALKERS: f"{MAX_TALKERS}+"}.get(count, str(count))


def _age(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < _MOST_IN_SECONDS else f"{seconds / 60:.0f} min"
