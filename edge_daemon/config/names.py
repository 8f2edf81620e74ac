"""Which names can be levels of a topic."""

import unicodedata

from edge_daemon.config.reader import InvalidSetting

MAX_NAME_BYTES = 128
# Pasted from a document, these make a topic that looks right and that nobody subscribes to.
_INVISIBLE = "\u00a0\u200b\u202f\ufeff"


def check_topic_level(key: str, text: str) -> None:
    if not text.strip():
        raise InvalidSetting(key, "has an empty name")
    if len(text.encode(errors="replace")) > MAX_NAME_BYTES:
        raise InvalidSetting(key, f"is longer than {MAX_NAME_BYTES} bytes")
    for character in text:
        if character in _INVISIBLE:
            raise InvalidSetting(key, f"{text!r} holds a no-break or zero-width space; retype it")
        noncharacter = ord(character) & 0xFFFE == 0xFFFE or "\ufdd0" <= character <= "\ufdef"
        unprintable = unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")
        if character in "/+#" or noncharacter or unprintable:
            raise InvalidSetting(
                key, f"{text!r} holds {character!r}, which can't be part of an MQTT topic level"
            )
