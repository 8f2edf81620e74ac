"""Write files whole, with the right permissions from their first byte."""

import os
import stat
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

SECRETS = "secrets"


@dataclass(frozen=True)
class File:
    path: Path
    content: bytes = field(repr=False)
    secret: bool = False

    def is_current(self) -> bool:
        if not self.path.exists():
            return False
        exposed = self.secret and self.path.stat().st_mode & 0o077
        return not exposed and self.path.read_bytes() == self.content

    def write(self) -> None:
        """A power cut leaves the old file or the new. The old one's owner and mode stay."""
        target = self.path.resolve()
        make_folder(target.parent)
        old = target.stat() if target.exists() else None
        descriptor, draft = tempfile.mkstemp(prefix=".", dir=target.parent)
        try:
            with open(descriptor, "wb") as file:
                file.write(self.content)
                file.flush()
                if old:
                    with suppress(PermissionError):
                        os.fchown(descriptor, old.st_uid, old.st_gid)
                if not self.secret:
                    os.fchmod(descriptor, stat.S_IMODE(old.st_mode) if old else 0o644)
                os.fsync(descriptor)
            Path(draft).replace(target)
        finally:
            Path(draft).unlink(missing_ok=True)


def make_folder(folder: Path) -> None:
    """Whatever the umask: the service reads its config as an ordinary user."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir()
        folder.chmod(0o700 if SECRETS in (folder.name, folder.parent.name) else 0o755)
