"""The systemd units, for an install by pip."""

import re
import sys
from pathlib import Path

from edge_daemon.bundled import UNITS
from edge_daemon.config.layout import CONFIG_DIR
from edge_daemon.errors import UsageError
from edge_daemon.rollout.files import PlannedFile

UNIT_DIR = Path("/etc/systemd/system")
GATEWAY_RUNNING = Path("/run/hushcount-gateway")
_PACKAGE_PROGRAM = "/usr/bin/hushcount"


def unit_files(config_dir: Path, unit_dir: Path | None) -> list[PlannedFile]:
    """None if the Debian package's own units will do, since copies would hide its upgrades."""
    if is_packaged() and not unit_dir and config_dir == CONFIG_DIR:
        return []
    if not re.fullmatch(r"[\w/.+-]+", f"{config_dir}{sys.executable}"):
        raise UsageError(
            f"A unit can't safely name {config_dir} or {sys.executable}. "
            "Use paths of letters, digits and / . _ + - alone."
        )
    return [
        PlannedFile(
            (unit_dir or UNIT_DIR) / unit.name,
            unit.read_text()
            .replace(str(CONFIG_DIR), str(config_dir))
            .replace(_PACKAGE_PROGRAM, f"{sys.executable} -m edge_daemon")
            .encode(),
        )
        for unit in UNITS
    ]


def is_packaged() -> bool:
    return sys.prefix == "/usr/lib/hushcount"


def is_hidden_from_units() -> bool:
    return Path(sys.executable).parts[1] in ("home", "root", "tmp")
