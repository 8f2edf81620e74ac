"""Open an audio file, and read the length that it states. The decoder could stop short unseen."""

import io
import os
import re
import struct
import warnings
import zlib
from math import inf
from typing import Any, BinaryIO

import av

HEAD_BYTES = 65_536
# The last byte of a page's header says how many segment sizes follow it.
_OGG_HEADER_BYTES, _OGG_FLAGS, _OGG_CHECKSUM = 27, 5, slice(22, 26)
_OGG_LAST_PAGE = 4
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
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


def first_bad_ogg_page(file: io.BufferedReader) -> int | None:
    """Its offset. The decoder passes over one that is damaged or incomplete."""
    if not (file.seekable() and file.peek().startswith(b"OggS")):
        return None
    at, stream_ended = 0, False
    while head := os.pread(file.fileno(), _OGG_HEADER_BYTES + 255, at):
        if not head.startswith(b"OggS") or len(head) < _OGG_HEADER_BYTES:
            return None if stream_ended else at  # a tag may follow the last page
        body_at = _OGG_HEADER_BYTES + head[_OGG_HEADER_BYTES - 1]
        page = os.pread(file.fileno(), body_at + sum(head[_OGG_HEADER_BYTES:body_at]), at)
        if page[_OGG_CHECKSUM] != _ogg_checksum(page):
            return at
        at, stream_ended = at + len(page), bool(head[_OGG_FLAGS] & _OGG_LAST_PAGE)
    return None


def _ogg_checksum(page: bytes) -> bytes:
    """It is zlib's, with the bits of each byte in the other order and with no inversions."""
    mirrored = bytearray(page.translate(_MIRRORED))
    mirrored[_OGG_CHECKSUM] = bytes(4)
    checksum = zlib.crc32(mirrored, 0xFFFFFFFF) ^ 0xFFFFFFFF
    return checksum.to_bytes(4, "big").translate(_MIRRORED)
