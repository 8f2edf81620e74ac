"""Read settings as plain values that can be written again with the same spelling."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from edge_daemon.config.reader import NULLS

_BOOLEAN_OR_NUMBER = re.compile(r"true|false|-?(0|[1-9]\d{0,8})(\.\d{1,3})?", re.ASCII)


def read_text(path: Path) -> str:
    """Decodes a config in the same way as the config reader, which must have accepted it."""
    content = path.read_bytes()
    return content.decode(yaml.reader.Reader(content).encoding or "utf-8").removeprefix("\ufeff")


def settings_in(text: str) -> dict[str, Any]:
    """Every setting that has a value, by its path, such as `mqtt.host`."""
    documents = yaml.compose_all(text, yaml.BaseLoader)
    return _flattened(_plain(next(documents)), prefix="")


def typed_value(text: str) -> Any:
    """What someone typed in a cell or an argument: a list or a section in brackets, or text."""
    if text.startswith(("[", "{")):
        with suppress(yaml.YAMLError, RecursionError, TypeError):
            if not any(getattr(event, "anchor", None) for event in yaml.parse(text)):
                return _plain(yaml.compose(text, yaml.BaseLoader))
    return _number_or_text(text) if text else None


def _flattened(section: dict[str, Any], prefix: str) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key, value in section.items():
        if isinstance(value, dict):
            settings |= _flattened(value, f"{prefix}{key}.")
        elif value is not None:
            settings[prefix + key] = value
    return settings


def _plain(node: Any) -> Any:
    if isinstance(node, yaml.MappingNode):
        return {key.value: _plain(value) for key, value in node.value}
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item) for item in node.value]
    if not node.value or (not node.style and node.value in NULLS):
        return None
    return _number_or_text(node.value)


def _number_or_text(text: str) -> Any:
    """A number or boolean only if it is written again as the same text: `012` and `1.10` aren't."""
    if _BOOLEAN_OR_NUMBER.fullmatch(text) and json.dumps(json.loads(text)) == text:
        return json.loads(text)
    return text
