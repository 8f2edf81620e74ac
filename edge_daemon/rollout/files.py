"""A file that `init` or `provision` means to write."""

from dataclasses import dataclass, field
from pathlib import Path

from edge_daemon.config.layout import SECRETS
from edge_daemon.host.atomic_write import write_atomically


@dataclass(frozen=True)
class PlannedFile:
    path: Path
    content: bytes = field(repr=False)
    secret: bool = False

    def is_current(self) -> bool:
        if not self.path.exists():
            return False
        exposed = self.secret and self.path.stat().st_mode & 0o077
        return not exposed and self.path.read_bytes() == self.content

    def write(self) -> None:
        make_folder(self.path.resolve().parent)
        write_atomically(self.path, self.content, self.secret)


def make_folder(folder: Path) -> None:
    """Ignores the umask, because the service reads its config as an ordinary user."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir()
        folder.chmod(0o700 if SECRETS in (folder.name, folder.parent.name) else 0o755)
