"""All that is wrong at a site now. Health, the alerts and /metrics read this one list."""

from typing import NamedTuple

from edge_daemon.hub.bookings.live import CALENDAR_UNREADABLE, RELEASE_FAILED
from edge_daemon.hub.history.recorder import HistoryRecorder
from edge_daemon.hub.room import RoomHealth, WatchedRoom
from edge_daemon.hub.site import Site
from edge_daemon.messages.status import LISTENING, NO_MICROPHONE, NO_SIGNAL, STOPPED

# The codes of the hub's own problems. The history's warnings add `history_<subject>`.
BROKER = "broker"
HISTORY = "history"
ALERTS = "alerts"

# A fault's advice begins with its cause. These healths and reasons have only a fix.
_CAUSES: dict[str, str] = {
    RoomHealth.SILENT: "Its sensor has stopped reporting. ",
    RoomHealth.DEAF: "Its sensor can't hear. ",
    RoomHealth.NEVER_SEEN: "Its sensor has never reported. ",
    NO_MICROPHONE: "Its sensor can't hear, because it finds no microphone. ",
    NO_SIGNAL: "Its sensor can't hear, because its microphone gives no sound. ",
    STOPPED: "",
}
_NO_MESSAGES = "The hub gets no messages from the broker, so every room is unknown."
_CHECK_BROKER = "Check that the broker is running, and that this machine can reach it."
_CHECK_ACL = "Check that the sensors can reach it, and that its ACL lets the hub read the site."


class RoomCheck(NamedTuple):
    """A room's health at one moment. It holds no occupancy."""

    name: str
    health: RoomHealth
    running: bool
    listening: bool
    calendar_known: bool
    problems: dict[str, str]  # by code: a sentence that gives the cause, and then the fix

    def would_show(self, code: str) -> bool:
        """Whether the hub could see that problem now. If not, its absence means nothing."""
        if code == CALENDAR_UNREADABLE:
            return self.calendar_known
        if code == RoomHealth.SILENT:
            return self.running
        return self.listening  # a closed microphone shows no fault


class Problems:
    """Any thread may read it."""

    def __init__(self, site: Site, recorder: HistoryRecorder) -> None:
        self._site = site
        self._recorder = recorder
        self.of_alerts: str | None = None  # why alerts are not getting through

    def of_rooms(self) -> dict[str, RoomCheck]:
        """Every room, by its id."""
        return dict(self._site.rooms(lambda room: (room.listing.room, _check(room))))

    def of_hub(self) -> dict[str, str]:
        """Like a room's `problems`."""
        found = {
            BROKER: self._of_broker(),
            HISTORY: self._recorder.problem,
            RELEASE_FAILED: self._of_releases(),
            **self._warnings(),
        }
        return {code: text for code, text in found.items() if text}

    def warnings(self) -> list[str]:
        """The hub's problems that the page has no other way to show."""
        return [text for text in self._warnings().values() if text]

    def _warnings(self) -> dict[str, str | None]:
        subjects = self._recorder.warnings.items()
        return {f"{HISTORY}_{subject}": text for subject, text in subjects} | {
            ALERTS: self.of_alerts
        }

    def _of_broker(self) -> str | None:
        site = self._site
        if not site.connected:
            return f"{_NO_MESSAGES} {site.connection} {_CHECK_BROKER}"
        # A site with no sensor yet has no messages to miss.
        if not site.hears_sensors and any(site.rooms(lambda room: room.last_heard)):
            return f"{_NO_MESSAGES} {site.connection} {_CHECK_ACL}"
        return None

    def _of_releases(self) -> str | None:
        """Only an empty room is released, so naming it would tell of its occupancy."""
        faults = self._site.rooms(lambda room: room.calendar_faults.get(RELEASE_FAILED))
        return next((f"{fault} Health names the room." for fault in faults if fault), None)


def _check(room: WatchedRoom) -> RoomCheck:
    said = room.status.reason if room.status else LISTENING
    problems = room.problems
    problems.pop(RELEASE_FAILED, None)
    if fix := problems.get(room.health):
        problems[room.health] = _CAUSES.get(room.reason or "", _CAUSES[room.health]) + fix
    return RoomCheck(
        name=room.name or room.listing.room,
        health=room.health,
        running=room.running,
        listening=room.health == RoomHealth.OK and said == LISTENING,
        calendar_known=room.calendar is None or room.calendar.is_read,
        problems=problems,
    )
