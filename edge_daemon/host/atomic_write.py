"""Replace a file in one step, so that a power cut leaves the old content or the new."""

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

_READABLE_BY_ALL = 0o644


def write_atomically(path: Path, content: bytes, secret: bool = False) -> None:
    """Follows a link, and keeps the old file's owner and mode.

    A secret is readable by its owner alone, from its first byte.
    """
    target = path.resolve()
    old = target.stat() if target.exists() else None
    descriptor, draft = tempfile.mkstemp(prefix=".", dir=target.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            if old:
                with suppress(PermissionError):
                    os.fchown(descriptor, old.st_uid, old.st_gid)
            if not secret:
                os.fchmod(descriptor, stat.S_IMODE(old.st_mode) if old else _READABLE_BY_ALL)
            os.fsync(descriptor)
        Path(draft).replace(target)
    finally:
        Path(draft).unlink(missing_ok=True)
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(folder)  # or a power cut could undo the renaming
    finally:
        os.close(folder)
