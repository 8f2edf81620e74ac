"""The config that `watch` takes: any room's, or the hub's."""

from dataclasses import dataclass
from typing import Annotated

from edge_daemon.config.hub import HubConfig
from edge_daemon.config.reader import Verbatim
from edge_daemon.config.room import Config


@dataclass(frozen=True)
class WatchConfig(HubConfig, Config):
    """It has the keys of both, so a mistake in either kind of file is named for what it is."""

    room: Annotated[str, Verbatim] = ""
