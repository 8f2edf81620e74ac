"""What `doctor` and `commission` say about one part of a room's installation."""

from dataclasses import dataclass, field
from typing import Any

OK, NOTE, FAIL = "ok", "note", "FAIL"


@dataclass(frozen=True)
class RoomFinding:
    verdict: str
    part: str
    text: str
    # Changes to the config that would help, by each setting's path.
    offer: dict[str, Any] = field(default_factory=dict)
