"""Other sensors and controls, heard through the broker."""

import re
from dataclasses import dataclass
from typing import Annotated

from edge_daemon.config.names import check_topic_level
from edge_daemon.config.reader import Between, InvalidSetting, Verbatim
from edge_daemon.limits import MAX_INPUT_MINUTES

_MAX_TOPIC_CHARACTERS = 1024


@dataclass(frozen=True)
class Input:
    topic: Annotated[str, Verbatim]
    # Where a JSON payload holds the value. Dots lead into objects and lists.
    field: Annotated[str | None, Verbatim] = None
    # How long an "on" lasts if nothing follows it. Each kind of input has its own default.
    lasts_minutes: Annotated[float | None, Between(0.01, MAX_INPUT_MINUTES)] = None
    # The one part of a Shelly to heed, where a topic carries them all.
    component: Annotated[str | None, Verbatim] = None

    def __post_init__(self) -> None:
        if "+" in self.topic or "#" in self.topic:
            raise InvalidSetting("topic", "can't hold a wildcard; name one device's topic")
        if len(self.topic) > _MAX_TOPIC_CHARACTERS:
            raise InvalidSetting("topic", f"is longer than {_MAX_TOPIC_CHARACTERS} characters")
        if self.topic != self.topic.strip():
            raise InvalidSetting("topic", "starts or ends with a space; remove it")
        for level in filter(None, self.topic.split("/")):
            check_topic_level("topic", level)
        if self.component and not re.fullmatch(r"[a-z]+:[0-9]+", self.component):
            raise InvalidSetting("component", "must be a Shelly's own name for it, such as input:1")

    @property
    def device(self) -> str:
        """What is remembered of a device is kept under this."""
        return " ".join(filter(None, (self.topic, self.component, self.field)))


@dataclass(frozen=True)
class InputSettings:
    motion: tuple[Input, ...] = ()
    loudspeaker: Input | None = None
    pause: Input | None = None

    @property
    def topics(self) -> tuple[str, ...]:
        inputs = filter(None, (*self.motion, self.loudspeaker, self.pause))
        return tuple(dict.fromkeys(each.topic for each in inputs))

    @property
    def topics_but_the_pause(self) -> tuple[str, ...]:
        return tuple(each for each in self.topics if not self.pause or each != self.pause.topic)
