"""A room's settings: the site's template, with that room's row of the spreadsheet over it."""

import difflib
import re
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any

from edge_daemon.config.reader import Verbatim, read_settings
from edge_daemon.config.room import Config
from edge_daemon.config.spreadsheet import ListedRoom
from edge_daemon.errors import UsageError
from edge_daemon.rollout.editing import BadChange
from edge_daemon.rollout.values import read_text, settings_in, typed_value

_PLACEHOLDER = "{room}"
_SECTIONS = [field.name for field in fields(Config)]
# The setting that a column sets, by its heading with the words joined by underscores.
_HEADINGS = {
    "microphone": "microphone.device",
    "usb_port": "microphone.usb_port",
    **{
        f"{section.name}_{key.name}": f"{section.name}.{key.name}"
        for section in fields(Config)
        if is_dataclass(section.default)
        for key in fields(section.default)
    },
}
# How like a section's name a heading must be, by difflib's ratio, to count as a misspelling.
_ALIKE = 0.7
_USB_PORT = re.compile(r"[1-9]\d{0,2}-[1-9]\d?(\.\d+)*")
_LOGIN = ("mqtt.username", "mqtt.password", "mqtt.password_file")
_BROKER = ("mqtt.host", "mqtt.port", "mqtt.tls", "mqtt.ca_file", "mqtt.topic_prefix")


@dataclass(frozen=True)
class _AnyRoom(Config):
    room: Annotated[str, Verbatim] = "any"


class Template:
    def __init__(self, path: Path) -> None:
        self.folder = path.parent
        self.config = read_settings(path, _AnyRoom)
        self._settings = settings_in(read_text(path))
        if _PLACEHOLDER not in str(self._settings.get("mqtt.client_id", _PLACEHOLDER)):
            raise UsageError(
                f"{path}: rooms that share mqtt.client_id would evict each other. "
                f"Put {_PLACEHOLDER} in it, or remove it."
            )
        # A template is often a copy of one room's config.
        if _PLACEHOLDER not in str(self._settings.get("name")):
            self._settings.pop("name", None)

    def for_room(self, row: ListedRoom) -> dict[str, Any]:
        own: dict[str, Any] = {"site": self.config.site, "room": row.room}
        if row.name:
            own["name"] = row.name
        if row.capacity:
            own["capacity"] = row.capacity
        filled: dict[str, Any] = _filled(self._settings, row.room)
        # `own` comes first for its place in the file, and last so that it wins.
        return own | filled | _from_cells(row) | own

    def for_hub(self) -> dict[str, Any]:
        broker = {name: value for name, value in self._settings.items() if name in _BROKER}
        return {"site": self.config.site, **broker}


def setting_named_by(heading: str) -> str | None:
    """A misspelt section still counts, so that it is refused and not ignored."""
    if known := _HEADINGS.get(re.sub(r"[\W_]+", "_", heading).strip("_")):
        return known
    dotted = re.fullmatch(r"(\w+)\.[\w.]+", heading)
    return (
        heading
        if dotted and difflib.get_close_matches(dotted[1], _SECTIONS, cutoff=_ALIKE)
        else None
    )


def _from_cells(row: ListedRoom) -> dict[str, Any]:
    cells = {
        name: cell for heading, cell in row.others.items() if (name := setting_named_by(heading))
    }
    if login := next((name for name in _LOGIN if name in cells), None):
        raise BadChange(f"provision makes each room's login, so remove the column {login}.")
    if (port := cells.get("microphone.usb_port")) and not _USB_PORT.fullmatch(port):
        raise BadChange(
            "the USB port must be like 1-1.2. If it has become a date, format the column as text."
        )
    return {name: typed_value(_plain_number(cell)) for name, cell in cells.items()}


def _plain_number(cell: str) -> str:
    """In many languages, a spreadsheet writes a true minus sign and a decimal comma."""
    is_number = re.fullmatch(r"[-−]?\d+([.,]\d\d?)?", cell)
    return cell.replace("−", "-").replace(",", ".") if is_number else cell


def _filled(value: Any, room: str) -> Any:
    if isinstance(value, dict):
        return {key: _filled(inner, room) for key, inner in value.items()}
    if isinstance(value, list):
        return [_filled(item, room) for item in value]
    return value.replace(_PLACEHOLDER, room) if isinstance(value, str) else value
