"""A room's names on the broker, and which payload each of its topics carries."""

import hashlib
from dataclasses import dataclass

from edge_daemon.messages.diagnostics import Diagnostics
from edge_daemon.messages.state import State
from edge_daemon.messages.status import Availability, Heartbeat, Status
from edge_daemon.messages.summary import Summary

Payload = State | Status | Availability | Heartbeat | Summary | Diagnostics
# By the topic's last level.
PAYLOADS: dict[str, type[Payload]] = {
    "state": State,
    "status": Status,
    "availability": Availability,
    "heartbeat": Heartbeat,
    "summary": Summary,
    "diagnostics": Diagnostics,
}
_LEAVES = {kind: leaf for leaf, kind in PAYLOADS.items()}
HOME_ASSISTANT_STATUS = "homeassistant/status"


@dataclass(frozen=True)
class Topics:
    """With the room `+`, these are the filters for a whole site."""

    prefix: str
    site: str
    room: str

    def __str__(self) -> str:
        return f"{self.prefix}/{self.site}/{self.room}"

    def of(self, kind: type[Payload]) -> str:
        return f"{self}/{_LEAVES[kind]}"

    def plain(self, name: str) -> str:
        return f"{self}/plain/{name}"

    @property
    def padding(self) -> str:
        return f"{self}/padding"

    @property
    def check(self) -> str:
        """Nobody acts on this topic, so writing to it tests the ACL and disturbs nothing."""
        return f"{self}/check"

    def sparkplug(self, kind: str) -> str:
        return f"spBv1.0/{self.site}/{kind}/{self.room}"

    @property
    def discovery(self) -> str:
        return f"homeassistant/device/{self.identifier()}/config"

    def identifier(self, role: str = "") -> str:
        """23 letters and digits: every broker takes it as a client id, whatever the room's name."""
        digest = hashlib.sha256(f"{self}#{role}".encode()).hexdigest()
        return f"hushcount{digest[:14]}"


def room_and_kind(topic: str) -> tuple[str, type[Payload]]:
    """Of a topic that matched one of `Topics.of`."""
    _, room, leaf = topic.rsplit("/", 2)
    return room, PAYLOADS[leaf]
