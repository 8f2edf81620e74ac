"""What each direction in a window says of who is there. None of it describes a voice."""

from dataclasses import astuple

import numpy as np

from edge_daemon.array_types import Doubles, Flags
from edge_daemon.config.geometry import Geometry, apart_deg
from edge_daemon.protocol.count import MAX_DIRECTIONS, Count

Arcs = tuple[tuple[float, ...], ...]
# A count's directions as a table have these columns.
AZIMUTH, ELEVATION, STRENGTH, DURATION, PROMINENCE = COLUMNS = range(5)
_BESIDE_DEG, _NEAR_DEG, _STAGE_DEG = 20, 50, 90


def direction_table(count: Count) -> Doubles:
    """(MAX_DIRECTIONS, column). Rows that are left over have no strength."""
    table = np.zeros((MAX_DIRECTIONS, len(COLUMNS)))
    for row, direction in zip(table, count.directions, strict=False):
        row[:] = astuple(direction)
    return table


def credences(table: Doubles, posterior: Doubles) -> Doubles:
    """(..., direction): the chance that it is a talker, and not an echo or a noise.

    The numbers were fitted on simulated meetings.
    """
    strengths = table[..., STRENGTH]
    stronger = strengths[..., None, :] - strengths[..., None] - _separations_deg(table) / 4
    shadow = np.max(stronger, axis=-1, where=np.tri(MAX_DIRECTIONS, k=-1, dtype=bool), initial=-10)
    so_many = 1 - np.cumsum(posterior, axis=-1)[..., :MAX_DIRECTIONS]
    counted = np.log((so_many + 0.02) / (1.02 - so_many))
    logits = 0.31 * strengths - 0.15 * (_clutter_db(table) + shadow) + 0.34 * counted - 3.8
    return np.where(strengths > 0, 0.5 + np.tanh(logits / 2) / 2, 0)


def within(arcs: Arcs, geometry: Geometry, azimuths_deg: Doubles) -> Flags:
    """Whether each direction lies in one of the arcs, or can't be told from one that does."""
    inside = np.zeros(azimuths_deg.shape, bool)
    for look_alikes in geometry.look_alikes_deg(azimuths_deg):
        for start, end in arcs:
            inside |= (look_alikes - start) % 360 <= ((end - start) % 360 or 360)
    return inside


def clues(
    table: Doubles, posterior: Doubles, call: bool, geometry: Geometry, ignored_arcs: Arcs
) -> Doubles:
    """(..., direction, clue), each of about unit size. The first is the credence."""
    azimuths, elevations, strengths, durations, prominences = np.moveaxis(table, -1, 0)
    credence, ignored = credences(table, posterior), within(ignored_arcs, geometry, azimuths)
    away = _separations_deg(table)
    others = credence[..., None, :] * (1 - np.eye(MAX_DIRECTIONS))
    talk = posterior[..., 1:].sum(axis=-1, keepdims=True) + 1e-9
    several = posterior[..., 2:].sum(axis=-1, keepdims=True) / talk
    clear_others = others * prominences[..., None, :] / 10
    line = geometry.axis_deg is not None
    columns = np.broadcast_arrays(
        credence,
        strengths / 10 - 1,
        (strengths - strengths[..., :1]) / 10,
        _clutter_db(table) / 5,
        np.log1p(durations) - 2.5,
        prominences / 5 - 1,
        elevations / 20 - 1,
        # People hand over to one another within a window. One person's steps have one voice.
        2 * several - 1,
        np.log((several + 0.005) / (1.005 - several)) / 3,
        2 * posterior[..., 3:].sum(axis=-1, keepdims=True) / talk,
        others.sum(axis=-1),
        2 * (others * _nearness(away, _BESIDE_DEG)).sum(axis=-1),
        2 * (others * _nearness(away, _NEAR_DEG)).sum(axis=-1),
        2 * (others * _nearness(180 - away, _BESIDE_DEG)).sum(axis=-1),
        2 * (clear_others * _nearness(away, _STAGE_DEG)).sum(axis=-1),
        (clear_others * durations[..., None, :]).sum(axis=-1) / 10,
        ignored,
        (others * ignored[..., None, :]).sum(axis=-1),
        call and not ignored_arcs,  # so one of the places may be its loudspeaker
        geometry.half_turns,
        line,
        # Directions crowd together off the ends of a line.
        line * np.cos(np.radians(azimuths - (geometry.axis_deg or 0))) ** 2,
    )
    return np.stack(columns, axis=-1)


def _separations_deg(table: Doubles) -> Doubles:
    return apart_deg(table[..., AZIMUTH, None], table[..., None, :, AZIMUTH])


def _clutter_db(table: Doubles) -> Doubles:
    """(..., 1): the usual strength of the weaker half, which are seldom talkers."""
    return np.asarray(table[..., MAX_DIRECTIONS // 2 :, STRENGTH].mean(axis=-1, keepdims=True))


def _nearness(degrees: Doubles, width_deg: float) -> Doubles:
    return np.exp(-((degrees / width_deg) ** 2))
