"""How counts become occupancy."""

from dataclasses import dataclass
from typing import Annotated

from edge_daemon.config.reader import Between

LOWEST_LEVEL_DB = -120


@dataclass(frozen=True)
class OccupancySettings:
    hold_minutes: Annotated[float, Between(0.1, 1440)] = 15
    min_level_db: Annotated[float | None, Between(LOWEST_LEVEL_DB, 0)] = None
    quiet_work: bool = True
