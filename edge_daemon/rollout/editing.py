"""Change settings in a config's text, and keep its comments and its other values as typed.

A setting is named by its path, such as `mqtt.host`. The value None removes it.
"""

import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from edge_daemon.config.reader import Settings, parse_settings, read_settings
from edge_daemon.config.room import Config
from edge_daemon.errors import HushcountError, UsageError
from edge_daemon.rollout.comments import (
    with_comment_lines,
    with_placeholders,
    without_comment_lines,
)
from edge_daemon.rollout.files import PlannedFile
from edge_daemon.rollout.values import read_text

Changes = Mapping[str, Any]

_SETTING_NAME = re.compile(r"\w+(\.\w+){0,3}", re.ASCII)
_FIRST_INDENT = re.compile(r"^( +)\w", re.MULTILINE)
_INDENTED_DASH = re.compile(r"^( *)\w+:.*\n\1( +)- ", re.MULTILINE)
_NEEDS_NO_QUOTES = re.compile(r"[\w/][\w./ -]*")
_NEVER_WRAP = 2**20
_YAML_1_1 = VersionedResolver((1, 1))


class BadChange(UsageError):
    """The file was valid, and would not be after the change."""


def change_config(path: Path, changes: Changes) -> None:
    """Writes nothing unless the result is a valid config."""
    _, text = changed_text(path, Config, changes)
    try:
        PlannedFile(path, text.encode()).write()
    except OSError as error:
        raise HushcountError(f"Can't write {path}: {error.strerror}. Try sudo.") from None


def changed_text(
    path: Path, schema: type[Settings], changes: Changes, heading: str = ""
) -> tuple[Settings, str]:
    """What the file would mean and hold after the changes. A new one starts with the heading."""
    if path.exists():
        present = read_settings(path, schema)
        if not changes:
            return present, read_text(path)
    text = change_settings(read_text(path) if path.exists() else heading, changes)
    try:
        return parse_settings(text, path, schema), text
    except UsageError as error:
        # The line that it names is in no file yet.
        raise BadChange(re.sub(r"^.*?, line \d+: ", "", str(error))) from None


def change_settings(text: str, changes: Changes) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    text = re.sub(r"\r\n?", "\n", text)
    if text and not text.endswith("\n"):
        text += "\n"
    text, typed = with_placeholders(text)
    body = without_comment_lines(text)
    yaml = _yaml_indented_like(body)
    try:
        document = yaml.load(body) if body else CommentedMap()
    except YAMLError:
        raise BadChange("This config's layout is too unusual to change. Edit it by hand.") from None
    unchanged = _dump(yaml, document)
    for name, value in changes.items():
        if not _SETTING_NAME.fullmatch(name):
            raise BadChange(f"{name!r} is not a setting's name, such as occupancy.hold_minutes.")
        _change(document, name, value)
    text = with_comment_lines(text, unchanged, _dump(yaml, document))
    for placeholder, spelling in typed.items():
        text = text.replace(placeholder, spelling)
    return text.replace("\n", newline)


class _EverythingIsText(VersionedResolver):
    """As in the config reader. Otherwise `012` would be a number, and `~` would be respelt."""

    @property
    def versioned_resolver(self) -> dict[str, Any]:
        return {}


def _yaml_indented_like(text: str) -> YAML:
    indent, dash = _FIRST_INDENT.search(text), _INDENTED_DASH.search(text)
    dash_offset = len(dash[2]) if dash else 0
    yaml = YAML()
    yaml.Resolver = _EverythingIsText
    yaml.preserve_quotes = True
    yaml.width = _NEVER_WRAP
    yaml.indent(len(indent[1]) if indent else 2, sequence=dash_offset + 2, offset=dash_offset)
    return yaml


def _dump(yaml: YAML, document: Any) -> str:
    yaml.dump(document, text := io.StringIO())
    return text.getvalue()


def _change(section: Any, name: str, value: Any) -> None:
    key, _, rest = name.partition(".")
    if rest and isinstance(section.get(key), dict):
        _change(section[key], rest, value)
        # Not `{}`, under which no commented-out setting could be turned on.
        section[key] = section[key] or ""
    elif value is not None:
        section[key] = _section_with(rest, value) if rest else _inline(value)
    elif key in section and not rest:
        del section[key]


def _section_with(name: str, value: Any) -> CommentedMap:
    _change(section := CommentedMap(), name, value)
    return section


def _inline(value: Any) -> Any:
    """The value as text, or as a list or section in brackets."""
    if isinstance(value, list | dict):
        collection: Any
        if isinstance(value, list):
            collection = CommentedSeq(map(_inline, value))
        else:
            collection = CommentedMap({key: _inline(inner) for key, inner in value.items()})
        collection.fa.set_flow_style()
        return collection
    if not isinstance(value, str):
        return "" if value is None else str(value).lower()
    # Quotes keep `012` and `no` as text for other programs too.
    is_text = _YAML_1_1.resolve(ScalarNode, value, (True, False)) == _YAML_1_1.DEFAULT_SCALAR_TAG
    if is_text and _NEEDS_NO_QUOTES.fullmatch(value):
        return value
    return DoubleQuotedScalarString(value)
