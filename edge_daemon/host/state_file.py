"""A small file that outlasts a restart."""

import os
from contextlib import suppress
from pathlib import Path

from edge_daemon.host.atomic_write import write_atomically


def state_folder() -> Path:
    """The one that systemd made for the service, or else the user's XDG state folder."""
    if folders := os.environ.get("STATE_DIRECTORY"):
        return Path(folders.partition(":")[0])
    if folder := os.environ.get("XDG_STATE_HOME"):
        return Path(folder, "hushcount")
    with suppress(RuntimeError):  # a user with no home
        return Path.home() / ".local/state/hushcount"
    return Path("/var/lib/hushcount")


def boot_id() -> str:
    """The monotonic clock of two processes can be compared only if this is the same."""
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


class StateFile:
    """Without a path it keeps nothing."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.failed = False
        self._saved: bytes | None = None

    def load(self) -> bytes | None:
        """None if there is no such file. One that can't be read is as good as empty."""
        if self.path is None or not os.path.exists(self.path):  # noqa: PTH110, for a closed folder
            return None
        try:
            return self.path.read_bytes()
        except OSError:
            return b""

    def save(self, content: bytes) -> None:
        """It writes only what has changed, to spare an SD card."""
        if self.path is None or (content == self._saved and not self.failed):
            return
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(self.path, content, secret=True)
        except OSError:
            self.failed = True
        else:
            self._saved, self.failed = content, False
