"""Fetch the manifest's sources and lay the corpus out. A second run fetches what is missing."""

import io
import subprocess
import tarfile
import tempfile
import time
import zipfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from http.client import HTTPException
from pathlib import Path
from threading import Lock
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import urlopen

from tqdm import tqdm

from edge_daemon.host.atomic_write import write_atomically
from edge_daemon.lab.sources.conversion import converted
from edge_daemon.lab.sources.manifest import DEBIAN, Entry, Source

_AT_ONCE = 4
_TIMEOUT_S = 60
_WAITS_S = (1, 10, 60)
_BUSY = (429, 500, 502, 503, 504)
_one_package_at_a_time = Lock()


def lay_out(entries: list[Entry], root: Path, host: str) -> dict[str, str]:
    """Returns the files that could not be made, each with the reason."""
    wanted: dict[Source, list[Entry]] = defaultdict(list)
    for entry in entries:
        if not (root / entry.file).exists():
            wanted[entry.source].append(entry)
    root.mkdir(parents=True, exist_ok=True)

    def make(source: Source) -> dict[str, str]:
        try:
            content = _fetch(source, host)
            for entry in wanted[source]:
                (root / entry.file).parent.mkdir(parents=True, exist_ok=True)
                # An interrupted run must leave no short file for the next to trust.
                write_atomically(root / entry.file, converted(entry, content))
        except (HTTPException, KeyError, OSError, ValueError, zipfile.BadZipFile) as error:
            reason = f"{source.repository} {source.path}: {error}"
            return {e.file: reason for e in wanted[source] if not (root / e.file).exists()}
        return {}

    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        outcomes = tqdm(pool.map(make, wanted), "fetching", len(wanted), unit="file")
        return {file: reason for failed in outcomes for file, reason in failed.items()}
    finally:
        pool.shutdown(cancel_futures=True)
        _package.cache_clear()


def _fetch(source: Source, host: str) -> bytes:
    if not source.repository.startswith(DEBIAN):
        return _download(
            f"{host}/{quote(f'{source.repository}/raw/{source.commit}/{source.path}')}"
        )
    path, _, member = source.path.partition(":")
    with _one_package_at_a_time:
        files = _package(f"{source.repository.removeprefix(DEBIAN)}={source.commit}")
    with tarfile.open(fileobj=io.BytesIO(files)) as archive:
        content = (archive.extractfile(f"./{path}") or io.BytesIO()).read()
    return zipfile.ZipFile(io.BytesIO(content)).read(member) if member else content


def _download(url: str, waits_s: tuple[float, ...] = _WAITS_S) -> bytes:
    try:
        with urlopen(url, timeout=_TIMEOUT_S) as response:
            return bytes(response.read())
    except HTTPError as error:
        if error.code not in _BUSY or not waits_s:
            raise
    time.sleep(waits_s[0])
    return _download(url, waits_s[1:])


@cache
def _package(name_and_version: str) -> bytes:
    """Its files as a tar archive. Nothing is installed."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            download = ["apt-get", "download", "--", name_and_version]
            subprocess.run(download, cwd=folder, check=True, capture_output=True)
            unpack = ["dpkg-deb", "--fsys-tarfile", *map(str, Path(folder).iterdir())]
            return subprocess.run(unpack, check=True, capture_output=True).stdout
        except (FileNotFoundError, subprocess.CalledProcessError):
            raise OSError(f"apt-get can't download {name_and_version} here") from None
