"""From a room's `calendar` cell to its calendar."""

from zoneinfo import ZoneInfo

from edge_daemon.config.hub import HubConfig
from edge_daemon.config.spreadsheet import ListedRoom
from edge_daemon.host.clock import Clock
from edge_daemon.hub.calendars.booking import Calendar


class CalendarSources:
    def __init__(self, config: HubConfig, zone: ZoneInfo, clock: Clock) -> None:
        self._config, self._zone, self._clock = config, zone, clock

    def open(self, listing: ListedRoom) -> Calendar | None:
        """No kind of source is built in yet."""
        return None

    def may_ask(self, calendar: Calendar) -> bool:
        return True
