"""Decode a recording as far as its first damage, which FFmpeg would pass over without a word."""

import re
from collections.abc import Iterator

import av

# In time, and in bytes that are part of no packet. A page's own header takes fewer.
_LOST_S, _LOST_BYTES = 0.05, 300
# After junk in an MP3, this many good frames in a row are the recording going on.
_FRAMES_TO_GO_ON = 10
# Some programs pad an MP3's end. More than this is sound that was overwritten.
_MAX_PADDING_BYTES = 16_384
_TAG = re.compile(
    rb"(?s)\0*(?:ID3...(?P<id3>.{4})|APETAGEX.{4}(?P<ape>.{4}).{16}|TAG.{125}|LYRICSBEGIN)"
)


class Damage(Exception):
    """Some of the sound is missing here."""


def decode(
    container: av.container.InputContainer, damaged_at: int | None
) -> Iterator[av.AudioFrame]:
    """The first audio stream's frames. Raises Damage or FFmpegError where some were lost.

    `damaged_at` is the offset of any damage that is already known.
    """
    stream = container.streams.audio[0]
    stream.codec_context.thread_count = 1
    if stream.codec_context.name in ("flac", "wavpack"):
        stream.codec_context.options = {"err_detect": "crccheck+explode"}
    if container.format.name == "mp3":
        yield from _mp3_frames(container.demux(stream), stream)
        return
    can_skip = container.format.name in ("flac", "ogg", "matroska,webm")
    for packet in _unbroken(container, stream) if can_skip else container.demux(stream):
        if damaged_at is not None and (packet.pos or 0) >= damaged_at:
            break
        yield from stream.decode(packet)
    if damaged_at is not None:
        raise Damage


def _unbroken(
    container: av.container.InputContainer, stream: av.AudioStream
) -> Iterator["av.Packet[av.stream.Stream]"]:
    """A recorder that pauses skips time, and a tag takes up bytes. Only damage does both."""
    due_s, page, accounted_for, skipped_bytes = None, None, 0, 0
    for packet in container.demux():
        # In Ogg, a page's packets all give the page's position.
        if packet.pos is not None and packet.pos != page:
            skipped_bytes = packet.pos - accounted_for
            page = accounted_for = packet.pos
        accounted_for += packet.size
        if packet.stream.index != stream.index:
            continue
        if packet.pts is not None:
            start_s = packet.pts * packet.time_base
            if due_s is not None and start_s - due_s > _LOST_S and skipped_bytes > _LOST_BYTES:
                raise Damage
            due_s = start_s + (packet.duration or 0) * packet.time_base
        yield packet


def _mp3_frames(
    packets: Iterator["av.Packet[av.AudioStream]"], stream: av.AudioStream
) -> Iterator[av.AudioFrame]:
    """An MP3 has no clock. What lies between its frames must be the tags of two joined files."""
    started, tag_bytes_left, junk_bytes, good_in_a_row = False, 0, 0, 0
    for packet in packets:
        content = memoryview(packet if packet.size else b"")
        # A packet holds whatever lies before its frame. A tag's picture may span many.
        tag_bytes_left = _tags_end(content, tag_bytes_left)
        if tag_bytes_left:
            tag_bytes_left = max(tag_bytes_left - packet.size, 0)
            continue
        try:
            frames, is_junk = stream.decode(packet), bytes(content[:1]) == b"\0"
        except av.InvalidDataError:
            frames, is_junk = [], True
        if is_junk and started:
            junk_bytes, good_in_a_row = junk_bytes + packet.size, 0
        elif junk_bytes:
            good_in_a_row += 1
        else:
            started = started or bool(frames)
            yield from frames
        if good_in_a_row == _FRAMES_TO_GO_ON or junk_bytes > _MAX_PADDING_BYTES:
            raise Damage


def _tags_end(content: memoryview, at: int) -> int:
    """Where the tags that start at this offset end, which may be past the content's own end."""
    while tag := _TAG.match(content, at):
        # ID3 writes its length with seven bits to a byte.
        id3_bytes = sum(byte << 7 * place for place, byte in enumerate((tag["id3"] or b"")[::-1]))
        at = tag.end() + id3_bytes + int.from_bytes(tag["ape"] or b"", "little")
    return at
