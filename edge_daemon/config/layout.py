"""Where a room's files lie in a machine's config folder: for `init`, `provision` and the hub."""

import hashlib
import re
from pathlib import Path

CONFIG_DIR = Path("/etc/hushcount")
SECRETS = "secrets"
PASSWORD = "password"


def instance_name(room: str) -> str:
    """The room's id if a unit's name can hold it; otherwise a unique stand-in."""
    safe = re.sub(r"[^A-Za-z0-9_-]+", "_", room).lstrip("-")
    digest = hashlib.sha256(room.encode(errors="surrogateescape")).hexdigest()
    return safe if safe == room else f"{safe}{digest[:6]}"


def config_file(room: str) -> Path:
    return Path(f"{instance_name(room)}.yaml")


def password_file(room: str) -> Path:
    """The units hand whatever is in this file's folder to the service."""
    return Path(SECRETS, instance_name(room), PASSWORD)


def password_settings(file: Path) -> dict[str, str | None]:
    return {"mqtt.password_file": str(file), "mqtt.password": None}
