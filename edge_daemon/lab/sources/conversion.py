"""Turn a source's bytes into the file that the corpus holds."""

import io
from collections.abc import Iterable
from pathlib import PurePosixPath

import av
import h5py  # type: ignore[import-untyped]
import numpy as np
import soundfile
import soxr
from scipy.ndimage import binary_closing, binary_opening

from edge_daemon.array_types import Floats
from edge_daemon.ear.containers import open_container
from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.sources.manifest import Entry

_OPUS_BITS_PER_S = 28_000
_BLOCK_S = 0.02
_TALK_RANGE_DB = 30
_PAUSE_BLOCKS, _WORD_BLOCKS = 15, 5


def converted(entry: Entry, content: bytes) -> bytes:
    """Raises ValueError if `content` is not what the entry promises."""
    suffix = PurePosixPath(entry.file).suffix
    if suffix == ".txt":
        return _transcript(entry, content.decode()).encode()
    if suffix == ".rttm":
        labelled = entry.source.path.endswith(".rttm")
        turns = _listed_turns(entry, content.decode()) if labelled else _channels_turns(content)
        name = PurePosixPath(entry.file).stem
        line = "SPEAKER {} 1 {:.3f} {:.3f} <NA> <NA> {} <NA> <NA>\n"
        return "".join(line.format(name, *turn) for turn in sorted(turns)).encode()
    samples = _response(entry, content) if entry.source.path.endswith(".sofa") else _audio(content)
    if entry.file.startswith("rooms/"):
        samples = samples[:, :1]
    elif not entry.file.startswith("arrays/"):
        samples = samples.mean(axis=1, keepdims=True)
    samples = samples[: round(entry.seconds * RATE) if entry.seconds else None]
    encode = {".flac": _flac, ".opus": _opus}[suffix]
    return encode(samples / max(np.abs(samples).max(), 1))


def _flac(samples: Floats) -> bytes:
    soundfile.write(file := io.BytesIO(), samples, RATE, "PCM_24", format="FLAC")
    return file.getvalue()


def _opus(samples: Floats) -> bytes:
    """PyAV's build of the encoder is several times as quick as soundfile's."""
    layout = f"{samples.shape[1]}c"
    frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", layout)
    frame.sample_rate = RATE
    frame.pts = 0  # or a clip of under a second comes back longer
    with av.open(file := io.BytesIO(), "w", "ogg") as container:
        stream = container.add_stream(
            "libopus", RATE, format="flt", layout=layout, bit_rate=_OPUS_BITS_PER_S
        )
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def _audio(content: bytes) -> Floats:
    """(sample, channel) at 16 kHz."""
    try:
        with open_container(io.BytesIO(content)) as container:
            stream = container.streams.audio[0]
            codec = stream.codec_context
            to_float = av.AudioResampler("flt")
            frames = [f for raw in container.decode(stream) for f in to_float.resample(raw)]
            samples = np.hstack([frame.to_ndarray() for frame in frames])
            return np.asarray(soxr.resample(samples.reshape(-1, codec.channels), codec.rate, RATE))
    except (av.FFmpegError, IndexError) as error:
        raise ValueError("it is not audio") from error


def _response(entry: Entry, content: bytes) -> Floats:
    """Both ears' responses from the azimuth that `part` gives, in degrees."""
    with h5py.File(io.BytesIO(content)) as sofa:
        azimuths = np.round(sofa["SourcePosition"][:, 0]) % 360
        ears = sofa["Data.IR"][azimuths.tolist().index(int(entry.part))].T
        return np.asarray(soxr.resample(ears, sofa["Data.SamplingRate"][0], RATE), np.float32)


def _transcript(entry: Entry, lines: str) -> str:
    """The line that starts with `part`."""
    for name, _, words in (line.partition(" ") for line in lines.splitlines()):
        if name == entry.part:
            return words + "\n"
    raise ValueError(f"it has no line for {entry.part}")


def _listed_turns(entry: Entry, lines: str) -> Iterable[tuple[float, float, str]]:
    """Those of the recording that `part` names, within the entry's stretch of it."""
    own = [f for f in map(str.split, lines.splitlines()) if len(f) > 7 and f[1] == entry.part]
    if not own:
        raise ValueError(f"it has no turns of {entry.part}")
    for fields in own:
        start_s = float(fields[3]) - entry.start_s
        start_s, end_s = max(start_s, 0), min(start_s + float(fields[4]), entry.seconds or np.inf)
        if end_s > start_s:
            yield start_s, end_s - start_s, fields[7]


def _channels_turns(content: bytes) -> Iterable[tuple[float, float, str]]:
    """A call has a channel for each side, which talks while it is near its loudest."""
    block = round(_BLOCK_S * RATE)
    for side, channel in enumerate(_audio(content).T):
        power = channel[: len(channel) // block * block].reshape(-1, block).var(axis=1)
        loud = np.pad(power > np.percentile(power, 98) / 10 ** (_TALK_RANGE_DB / 10), _PAUSE_BLOCKS)
        talking = binary_opening(
            binary_closing(loud, np.ones(_PAUSE_BLOCKS)), np.ones(_WORD_BLOCKS)
        )
        edges = np.flatnonzero(np.diff(talking)) + 1 - _PAUSE_BLOCKS
        for start, end in edges.reshape(-1, 2).tolist():
            yield start * _BLOCK_S, (end - start) * _BLOCK_S, f"side{side + 1}"
