"""Read a YAML file into frozen dataclasses, refusing at the first line that is wrong.

It works from the parser's events, so every value arrives as the text that was typed
(`012` and `no` stay names), and nothing is built from a part that would be refused.
Messages never quote a value or a stray fragment: either could be a password.
"""

import dataclasses
import difflib
import re
from collections.abc import Iterator
from datetime import time
from enum import Enum
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin, get_type_hints
from zoneinfo import ZoneInfo

import yaml

from edge_daemon.config.time_of_day import parse_time_of_day
from edge_daemon.errors import UsageError

MAX_FILE_BYTES = 1_000_000
MAX_LIST_ITEMS = 64
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_STRAY_CHARACTERS = {
    "\t": "indent and separate with spaces, not tabs",
    "`": "remove the ``` lines that were pasted with it",
}
_GENERAL_ADVICE = (
    "check the indentation, put an ordinary space after each colon, and put single quotes round "
    "a value that holds punctuation"
)
_CURLY_QUOTES = "“”„‘’«"
_LONGEST_KEY = 40
NULLS = ("null", "Null", "NULL", "~")

Settings = TypeVar("Settings")


@dataclasses.dataclass(frozen=True)
class Between:
    low: float
    high: float


class Verbatim:
    """Marks text in which even `null` is a name."""


class InvalidSetting(ValueError):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key} {problem}")
        self.key = key


def read_settings(path: Path, schema: type[Settings]) -> Settings:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UsageError(
            f"Can't read {path}: {error.strerror}. `hushcount init` writes a config."
        ) from None
    if len(content) > MAX_FILE_BYTES:
        raise UsageError(f"{path} is over 1 MB, so it is not a config. Check the path.")
    return parse_settings(content, path, schema)


def parse_settings(content: bytes | str, path: Path, schema: type[Settings]) -> Settings:
    """`path` is for messages, and for the paths in the content to start from."""
    try:
        return _SettingsReader(path, yaml.parse(content, yaml.SafeLoader)).document(schema)
    except yaml.reader.ReaderError:
        raise UsageError(f"{path} is not plain UTF-8 text. Save it again as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        raise UsageError(f"{path}, {_syntax_problem(error)}") from None


def _syntax_problem(error: yaml.MarkedYAMLError) -> str:
    problem = str(error.problem)
    # A missing colon is noticed only on the next line, and the context marks its own.
    mark = error.context_mark if "':'" in problem and error.context_mark else error.problem_mark
    advice = _GENERAL_ADVICE
    for character, fix in _STRAY_CHARACTERS.items():
        if f"character {character!r}" in problem:
            advice = fix
    return f"line {mark.line + 1 if mark else 1}: this is not valid YAML; {advice}."


class _SettingsReader:
    def __init__(self, path: Path, events: Iterator[Any]) -> None:
        self._path = path
        self._events = events

    def document(self, schema: type[Settings]) -> Settings:
        self._next()
        if isinstance(self._next(), yaml.StreamEndEvent):
            needed = " and ".join(_required(schema))
            raise UsageError(f"{self._path} has no settings. It needs at least {needed}.")
        settings = self._section(schema, self._next(), "")
        for event in self._events:
            if isinstance(event, yaml.CollectionStartEvent) or getattr(event, "value", None):
                raise self._error(event, "a second document starts here; remove the '---'")
        return settings

    def _next(self) -> Any:
        event = next(self._events)
        if getattr(event, "anchor", None) or getattr(event, "tag", None):
            raise self._error(
                event,
                "YAML anchors, aliases and tags are refused; "
                "put quotes round a value that starts with &, * or !",
            )
        return event

    def _section(self, schema: type[Settings], start: Any, prefix: str) -> Settings:
        if not isinstance(start, yaml.MappingStartEvent):
            what = prefix.rstrip(".") or "the file"
            raise self._error(
                start,
                f"{what} must hold 'key: value' lines, with a space after each colon "
                "(not a no-break space)",
            )
        hints = get_type_hints(schema, include_extras=True)
        values: dict[str, Any] = {}
        keys: dict[str, Any] = {}
        while not isinstance(key := self._next(), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise self._error(key, "a key must be one word")
            event = self._next()
            if key.value not in hints:
                raise self._error(key, _unknown_key(key.value, event, hints, prefix))
            if key.value in keys:
                first = keys[key.value].start_mark.line + 1
                raise self._error(key, f"{prefix}{key.value} is already set on line {first}")
            keys[key.value] = key
            if (value := self._value(hints[key.value], event, prefix + key.value)) is not None:
                values[key.value] = value
        for name in _required(schema):
            if name not in values:
                where = keys.get(name, start)
                raise self._error(where, f"{prefix}{name} is required; give it a value")
        try:
            return schema(**values)
        except InvalidSetting as error:
            raise self._error(keys.get(error.key, start), f"{prefix}{error}") from None

    def _value(self, hint: Any, event: Any, name: str) -> Any:
        kind, rule = _kind_and_rule(hint)
        is_scalar = isinstance(event, yaml.ScalarEvent)
        if is_scalar and not event.value:
            return None
        if is_scalar and not event.style and event.value in NULLS and rule is not Verbatim:
            return None
        if get_origin(kind) is tuple:
            return self._list(get_args(kind)[0], rule, event, name)
        if dataclasses.is_dataclass(kind):
            return self._section(kind, event, f"{name}.")
        if not is_scalar:
            raise self._error(event, f"{name} takes one value; quote it if it starts with [ or {{")
        if not event.style and event.end_mark.line > event.start_mark.line:
            raise self._error(event, f"{name} runs on into the next line; check the indentation")
        if not event.style and event.value[0] in _CURLY_QUOTES:
            raise self._error(event, f"{name} starts with a curly quote; use straight quotes")
        try:
            return self._convert(kind, rule, event.value)
        except ValueError as error:
            raise self._error(event, f"{name} must be {error}") from None

    def _list(self, kind: Any, rule: Any, start: Any, name: str) -> tuple[Any, ...] | None:
        """The rule holds for each item. An empty list is as good as none."""
        if not isinstance(start, yaml.SequenceStartEvent):
            raise self._error(start, f"{name} takes a list; put [ and ] round it")
        items: list[Any] = []
        while not isinstance(event := self._next(), yaml.SequenceEndEvent):
            if len(items) == MAX_LIST_ITEMS:
                raise self._error(event, f"{name} has over {MAX_LIST_ITEMS} items")
            if (item := self._value(Annotated[kind, rule], event, name)) is None:
                raise self._error(event, f"{name} has an empty item; remove it")
            items.append(item)
        return tuple(items) or None

    def _convert(self, kind: Any, rule: Any, text: str) -> Any:
        if kind is str:
            return text
        text = text.strip()
        if kind is Path:
            if "\0" in text:
                raise ValueError("a path with no control character")
            try:
                return self._path.parent / Path(text).expanduser()
            except RuntimeError:
                raise ValueError("a path; the user named after its ~ does not exist") from None
        if kind is bool:
            if text.lower() not in _BOOLEANS:
                raise ValueError("true or false")
            return _BOOLEANS[text.lower()]
        if issubclass(kind, Enum):
            names = [name.lower() for name in kind.__members__]
            matches = [name for name in names if len(text) > 2 and name.startswith(text.lower())]
            if not matches:
                raise ValueError(f"one of {', '.join(names)}")
            return kind[matches[0].upper()]
        if kind is time:
            return parse_time_of_day(text)
        if kind is ZoneInfo:
            try:
                return ZoneInfo(text)
            except (KeyError, ValueError, OSError):
                raise ValueError("a time zone name such as Europe/Berlin") from None
        expected = f"a {'whole ' * (kind is int)}number from {rule.low:g} to {rule.high:g}"
        try:
            number = float(text)
        except ValueError:
            raise ValueError(f"{expected}, with no unit or comma") from None
        if not rule.low <= number <= rule.high or kind(number) != number:
            raise ValueError(expected)
        return int(number) if number.is_integer() else number

    def _error(self, event: Any, problem: str) -> UsageError:
        return UsageError(f"{self._path}, line {event.start_mark.line + 1}: {problem}.")


def _required(schema: Any) -> list[str]:
    fields = dataclasses.fields(schema)
    return [f.name for f in fields if f.default is f.default_factory is dataclasses.MISSING]


def _kind_and_rule(hint: Any) -> tuple[type, Any]:
    hint, rule = get_args(hint) if get_origin(hint) is Annotated else (hint, None)
    return get_args(hint)[0] if get_origin(hint) in (Union, UnionType) else hint, rule


def _unknown_key(key: str, value: Any, hints: dict[str, Any], prefix: str) -> str:
    known = {name: prefix + name for name in hints}
    for section, hint in hints.items():
        if dataclasses.is_dataclass(kind := _kind_and_rule(hint)[0]):
            for field in dataclasses.fields(kind):
                known.setdefault(field.name, f"{field.name}, indented under {section}")
    if any(character.isspace() and character != " " for character in key):
        return "this key holds a no-break space; indent with ordinary spaces"
    close = difflib.get_close_matches(key[:_LONGEST_KEY].lower(), known, 1)
    # Anything else may be a stray piece of a password, which must not be quoted.
    looks_like_key = len(key) <= _LONGEST_KEY and re.fullmatch(r"[\w -]+", key)
    has_value = getattr(value, "value", True)
    if not (looks_like_key and (close or has_value)):
        return "this is not 'key: value'; put a space after the colon and quotes round punctuation"
    if close:
        return f"unknown key '{prefix}{key}'; the nearest valid key is {known[close[0]]}"
    return f"unknown key '{prefix}{key}'; the valid keys here are {', '.join(hints)}"
