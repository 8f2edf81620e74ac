"""Where resource records go."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from edge_daemon.config.reader import Between


@dataclass(frozen=True)
class MonitorSettings:
    interval_s: Annotated[float, Between(1, 3600)] = 60
    log_file: Path | None = None
    log_max_mb: Annotated[float, Between(0.01, 1000)] = 10
    prometheus_port: Annotated[int | None, Between(1, 65535)] = None
    prometheus_host: str = "127.0.0.1"
