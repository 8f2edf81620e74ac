"""Change settings in a config's text, and leave every other character as it was typed.

A setting is named by its path, such as `mqtt.host`. The value None removes it.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from edge_daemon.config.reader import Settings, parse_settings, read_settings
from edge_daemon.config.room import Config
from edge_daemon.errors import HushcountError, UsageError
from edge_daemon.rollout.files import File

Changes = Mapping[str, Any]


class BadChange(UsageError):
    """The file was valid, and would not be after the change."""


def change_config(path: Path, changes: Changes) -> None:
    """Writes nothing unless the result is a valid config."""
    _, text = changed_text(path, Config, changes)
    try:
        File(path, text.encode()).write()
    except OSError as error:
        raise HushcountError(f"Can't write {path}: {error.strerror}. Try sudo.") from None


def changed_text(
    path: Path, schema: type[Settings], changes: Changes, heading: str = ""
) -> tuple[Settings, str]:
    """What the file would mean and hold after the changes. A new one starts with the heading."""
    if path.exists():
        read_settings(path, schema)
    text = change_settings(read_text(path) if path.exists() else heading, changes)
    try:
        return parse_settings(text, path, schema), text
    except UsageError as error:
        # The line that it names is in no file yet.
        raise BadChange(re.sub(r"^.*?, line \d+: ", "", str(error))) from None


def read_text(path: Path) -> str:
    """Of a file that the config reader has accepted, decoded as it decodes."""
    content = path.read_bytes()
    return content.decode(yaml.reader.Reader(content).encoding or "utf-8").removeprefix("\ufeff")


def change_settings(text: str, changes: Changes) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    text = re.sub(r"\r\n?", "\n", text)
    if text and not text.endswith("\n"):
        text += "\n"
    for name in changes:
        if not re.fullmatch(r"\w+(\.\w+){0,3}", name, re.ASCII):
            raise BadChange(f"{name!r} is not a setting's name, such as occupancy.hold_minutes.")
    if yaml.compose(text, yaml.BaseLoader) is None:
        return text + _lines({k: v for k, v in changes.items() if v is not None}, 0)
    for name, value in changes.items():
        text = _change(text, yaml.compose(text, yaml.BaseLoader), name, value)
    return text.replace("\n", newline)


def settings_in(text: str) -> dict[str, Any]:
    """Every setting that has a value, by its path."""

    def flatten(value: Any, path: str) -> dict[str, Any]:
        if not isinstance(value, dict):
            return {} if value is None else {path[1:]: value}
        return {k: v for key in value for k, v in flatten(value[key], f"{path}.{key}").items()}

    return flatten(_plain(yaml.compose(text, yaml.BaseLoader)), "")


def typed_value(text: str) -> Any:
    """What someone typed in a cell or an argument: a list or a section in brackets, or text."""
    if text.startswith(("[", "{")):
        with suppress(yaml.YAMLError, RecursionError, TypeError):
            if not any(getattr(event, "anchor", None) for event in yaml.parse(text)):
                return _plain(yaml.compose(text, yaml.BaseLoader))
    return _number_or_text(text) if text else None


def _plain(node: Any) -> Any:
    if isinstance(node, yaml.MappingNode):
        return {key.value: _plain(value) for key, value in node.value}
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item) for item in node.value]
    if node is None or not node.value or (not node.style and node.value.lower() in ("~", "null")):
        return None
    return _number_or_text(node.value)


def _number_or_text(text: str) -> Any:
    """A number or boolean only if it is written again as the same text: `012` and `1.10` aren't."""
    is_simple = re.fullmatch(r"true|false|-?(0|[1-9]\d{0,8})(\.\d{1,3})?", text, re.ASCII)
    return json.loads(text) if is_simple and json.dumps(json.loads(text)) == text else text


def _change(text: str, section: Any, name: str, value: Any) -> str:
    first, _, rest = name.partition(".")
    pair = next((pair for pair in section.value if pair[0].value == first), None)
    if pair is None:
        return text if value is None else _add(text, section, name, value)
    key, old = pair
    if rest and isinstance(old, yaml.MappingNode):
        return _change(text, old, rest, value)
    if rest and value is None:
        return text
    head, end = text[: key.end_mark.index], _end(text, old)
    line_end = text.index("\n", end) + 1
    if not section.flow_style and value is None:
        return text[: key.start_mark.index - key.start_mark.column] + text[line_end:]
    if not section.flow_style and rest:
        added = _lines({rest: value}, key.start_mark.column + 2)
        return f"{head}:{text[end:line_end]}{added}{text[line_end:]}"
    return f"{head}: {_inline(_nested(rest, value))}{text[end:]}"


def _add(text: str, section: Any, name: str, value: Any) -> str:
    if section.flow_style:
        at = section.start_mark.index + 1
        added = _inline(_nested(name, value))[1:-1] + (", " if section.value else "")
    else:
        indent = section.value[0][0].start_mark.column
        at, added = text.index("\n", _end(text, section)) + 1, _lines({name: value}, indent)
        # Comments that are indented under the last key belong to it.
        while text[at:].startswith(" " * (indent + 1)):
            at = text.index("\n", at) + 1
    return text[:at] + added + text[at:]


def _end(text: str, node: Any) -> int:
    """Where a value's own text ends. The parser's mark for a block also takes in what follows."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        last = node.value[-1]
        return _end(text, last[1] if isinstance(node, yaml.MappingNode) else last)
    return len(text[: node.end_mark.index].rstrip())


def _lines(settings: Changes, indent: int) -> str:
    sections: dict[str, dict[str, Any]] = {}
    for name, value in settings.items():
        first, _, rest = name.partition(".")
        sections.setdefault(first, {})[rest] = value
    return "".join(
        f"{' ' * indent}{key}:"
        + (f" {_inline(inner[''])}\n" if "" in inner else f"\n{_lines(inner, indent + 2)}")
        for key, inner in sections.items()
    )


def _nested(name: str, value: Any) -> Any:
    first, _, rest = name.partition(".")
    return {first: _nested(rest, value)} if name else value


def _inline(value: Any) -> str:
    if value is None:
        return ""
    dumped = yaml.safe_dump(
        [value],
        default_flow_style=True,
        # Only double quotes spell out a line break.
        default_style='"' if isinstance(value, str) and not value.isprintable() else None,
        allow_unicode=True,
        sort_keys=False,
        width=float("inf"),
    )
    return dumped.strip()[1:-1]
