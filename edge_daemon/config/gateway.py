"""The configs of the rooms that one service runs."""

from collections.abc import Callable, Hashable
from pathlib import Path

from edge_daemon.config.room import Config, load_config
from edge_daemon.errors import UsageError

MAX_ROOMS = 128


def load_rooms(given: list[Path]) -> list[Config]:
    """A folder means each .yaml in it."""
    paths = list({file.resolve(): file for path in given for file in _files(path)}.values())
    if len(paths) > MAX_ROOMS:
        raise UsageError(f"That is {len(paths)} rooms. One service runs at most {MAX_ROOMS}.")
    rooms = {path: load_config(path) for path in paths}
    _refuse_two(rooms, _place, "would publish to the same topics. Give each its own room")
    _refuse_two(
        rooms,
        _microphone,
        "name the same microphone. Give each its own microphone.usb_port or microphone.device",
    )
    return list(rooms.values())


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(
        file for file in path.iterdir() if file.suffix == ".yaml" and file.name[0] != "."
    )
    if not files:
        raise UsageError(f"{path} holds no .yaml file. `hushcount init` writes one.")
    return files


def _place(config: Config) -> Hashable:
    return config.mqtt.address, config.topics


def _microphone(config: Config) -> Hashable:
    return config.microphone.usb_port, (config.microphone.device or "").casefold()


def _refuse_two(rooms: dict[Path, Config], key: Callable[[Config], Hashable], problem: str) -> None:
    first: dict[Hashable, Path] = {}
    for path, config in rooms.items():
        if (other := first.setdefault(key(config), path)) != path:
            raise UsageError(
                f"The rooms {rooms[other].room} ({other}) and {config.room} ({path}) {problem}."
            )
