"""Open an audio file, and read the length that it states. The decoder could stop short unseen."""

import io
import os
import re
import struct
import warnings
from math import inf
from typing import Any, BinaryIO

import av

HEAD_BYTES = _OGG_PAGE_BYTES = 65_536
# After "OggS\0" come 22 more bytes of header. The last says how many segment sizes follow.
_OGG_HEADER_BYTES = 22
# Recorders that can't go back to fill in a WAV's length write 2 GB or more.
_UNKNOWN_BYTES = 0x7FFF_0000
# Before version 19, PyAV refuses a file whose tags are not UTF-8. Later ones lack this argument.
_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}
)
# Options are given before the format is known, and PyAV 19 warns of those that it doesn't use.
warnings.filterwarnings("ignore", "The demuxer did not use these options")


def open_container(file: BinaryIO, **options: str) -> av.container.InputContainer:
    container: av.container.InputContainer = av.open(
        file, "r", container_options=options, **_ANY_TAGS
    )
    return container


def stated_length_s(container: av.container.InputContainer, stream: av.AudioStream) -> float:
    seconds = float((stream.duration or 0) * (stream.time_base or 0))
    if len(container.streams) == 1:
        seconds = seconds or (container.duration or 0) / av.time_base
    # Without a header, these formats' lengths are guessed from the size and the first bit rate.
    guessed = container.format.name in ("mp3", "aac") and (
        seconds * (stream.codec_context.bit_rate or 0) / 8 < 1.01 * (container.size or inf)
    )
    return 0 if guessed else seconds


def wav_length(file: io.BufferedReader) -> tuple[float, bool]:
    """The seconds that a WAV's header promises, and whether more sound may follow them."""
    head, at, bytes_per_s = file.peek(), 12, 0
    while head.startswith(b"RIFF") and at + 20 <= len(head):
        name, size, rate = struct.unpack_from("<4sI8xI", head, at)
        at += 8 + size + size % 2
        if name == b"fmt ":
            bytes_per_s = rate
        elif name == b"data" and bytes_per_s:
            # A header that was never brought up to date is followed by samples, not by a tag.
            after = os.pread(file.fileno(), 8, at) if file.seekable() else b""
            tagged = re.match(rb"(?s)[\w ]{4}...\0|ID3|TAG", after)
            return size / bytes_per_s * (size < _UNKNOWN_BYTES), not tagged
    return 0, True


def ogg_is_unfinished(file: io.BufferedReader) -> bool:
    """Whether its last page is incomplete."""
    if not (file.seekable() and file.peek().startswith(b"OggS")):
        return False
    start = max(os.fstat(file.fileno()).st_size - _OGG_PAGE_BYTES, 0)
    page = os.pread(file.fileno(), _OGG_PAGE_BYTES, start).rpartition(b"OggS\0")[2]
    header, rest = page[:_OGG_HEADER_BYTES], page[_OGG_HEADER_BYTES:]
    if len(header) < _OGG_HEADER_BYTES:
        return True
    segments = header[-1]
    return len(rest) < segments + sum(rest[:segments])
