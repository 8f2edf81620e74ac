"""The steps of a room's guided test, and what their counts say about the installation."""

from collections import Counter
from dataclasses import dataclass
from math import floor, inf
from statistics import median

import numpy as np

from edge_daemon.array_types import Doubles
from edge_daemon.config.geometry import Geometry, apart_deg
from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.config.occupancy import LOWEST_LEVEL_DB, OccupancySettings
from edge_daemon.messages.faults import advice
from edge_daemon.occupancy.checkup import ARRAY_FAULTS
from edge_daemon.occupancy.presence import insideness
from edge_daemon.protocol.count import Count
from edge_daemon.rollout.findings import FAIL, NOTE, OK, RoomFinding


@dataclass(frozen=True)
class Step:
    name: str
    instruction: str
    windows: int
    optional: bool = True


SILENCE = Step(
    "silence", "Shut the door, and have everyone keep still and silent.", 3, optional=False
)
FAR = Step(
    "far seat", "One person talks at an ordinary level from the farthest seat.", 6, optional=False
)
SEVERAL = Step("several", "Three or more people all talk at once, from their seats.", 4)
DOOR = Step("door", "Nobody talks inside. Someone talks outside the door, left as usual.", 4)
LOUDSPEAKER = Step("loudspeaker", "Nobody talks. Play speech through the room's loudspeaker.", 4)
STEPS = (SILENCE, FAR, SEVERAL, DOOR, LOUDSPEAKER)

# A window without a signal is None. A step that was skipped is absent.
CountsByStep = dict[Step, list[Count | None]]

# People talk more softly in a meeting than in a test.
_SOFT_TALK_MARGIN_DB = 8
_MIN_TALK_ABOVE_NOISE_DB = 10
_MAX_HUM_DB = 8
_HARMLESS_HUM_BELOW_TALK_DB = 25
_CLIPPING_DB = -5
_MIN_SHARE_HEARD = 0.8
# An ignored arc reaches this far to each side of the sound.
_HALF_ARC_DEG = 20


def judge(
    heard: CountsByStep, microphone: MicrophoneSettings, rules: OccupancySettings
) -> list[RoomFinding]:
    inside = _talk(heard, FAR) + _talk(heard, SEVERAL)
    if fault := _input_fault(heard, inside):
        return [fault]
    findings = [
        RoomFinding(OK, "microphone", "It hears, with no buzz."),
        _silence(heard),
        _far(heard),
    ]
    if SEVERAL in heard:
        findings.append(_several(heard))
    if not inside:
        return findings
    if microphone.geometry_mm:
        findings.append(_array(inside))
    safe_db = max(
        floor(min(count.level_db for count in inside)) - _SOFT_TALK_MARGIN_DB, LOWEST_LEVEL_DB
    )
    if rules.min_level_db is not None and rules.min_level_db > safe_db:
        text = f"min_level_db is {rules.min_level_db:g}, which would drop soft talk in this room."
        findings.append(RoomFinding(FAIL, "level", text, {"occupancy.min_level_db": safe_db}))
    ignored = [list(arc) for arc in microphone.ignore_directions or ()]
    seats = _bearings(inside)
    if microphone.geometry_mm:  # an arc also shuts out whatever can't be told from it
        geometry = Geometry(microphone.geometry_mm, microphone.half_turns)
        seats = np.concatenate(geometry.look_alikes_deg(seats))
    for step in (DOOR, LOUDSPEAKER):
        if step in heard:
            findings.append(_unwanted_talk(step, _talk(heard, step), seats, safe_db, ignored))
    return findings


def _input_fault(heard: CountsByStep, inside: list[Count]) -> RoomFinding | None:
    """A fault of the microphone or its wiring, which would make every other finding misleading."""
    counts = _counts(heard, FAR) + _counts(heard, SEVERAL)
    quiet = _counts(heard, SILENCE)
    talk_db = _level_db(inside) if inside else -inf
    humming = bool(counts) and median(c.background.hum_db for c in quiet or counts) >= _MAX_HUM_DB
    if humming and (not quiet or _level_db(quiet) > talk_db - _HARMLESS_HUM_BELOW_TALK_DB):
        problem = (
            "It buzzes. Try another power supply, a powered hub or a shorter cable, and move it "
            "away from dimmers, lights and projectors."
        )
    elif not inside and all(count.background.bare_hiss for count in counts):
        problem = (
            "It gave no sound, or only hiss or hum: it is muted or dead. Check its mute switch, "
            "its cable and its capture volume (alsamixer)."
        )
    elif not quiet:
        problem = (
            "It falls to digital silence between words, so an empty room would read as unavailable "
            "and never as vacant. Turn off its noise gate, or raise its gain."
        )
    elif talk_db > _CLIPPING_DB:
        problem = "Talk overloads it. Lower its capture volume (alsamixer)."
    else:
        return None
    return RoomFinding(FAIL, "microphone", problem)


def _silence(heard: CountsByStep) -> RoomFinding:
    if len(_talk(heard, SILENCE)) > 1:
        text = (
            "Talk was heard in the silent room, which would never be vacant. Turn off what makes "
            "it, or move the microphone away from it."
        )
        return RoomFinding(FAIL, SILENCE.name, text)
    level_db = _level_db(_counts(heard, SILENCE))
    return RoomFinding(OK, SILENCE.name, f"Nobody counted, at {level_db:.0f} dBFS.")


def _far(heard: CountsByStep) -> RoomFinding:
    talk, windows = _talk(heard, FAR), len(heard[FAR])
    above_db = _level_db(talk) - _level_db(_counts(heard, SILENCE)) if talk else 0
    figures = (
        f"Heard in {len(talk)} of {windows} windows, {above_db:.0f} dB above the room's noise."
    )
    if len(talk) < _MIN_SHARE_HEARD * windows or above_db < _MIN_TALK_ABOVE_NOISE_DB:
        advice = (
            "The microphone is too distant or muffled: uncover it, and move it closer to the seats "
            "and away from vents."
        )
        return RoomFinding(FAIL, FAR.name, f"{figures} {advice}")
    if median(count.talkers for count in talk) > 2:
        advice = "One voice reads as several. Turn off any loudspeaker that repeats it."
        return RoomFinding(FAIL, FAR.name, f"{figures} {advice}")
    return RoomFinding(OK, FAR.name, figures)


def _several(heard: CountsByStep) -> RoomFinding:
    talkers = median(count.talkers if count else 0 for count in heard[SEVERAL])
    if talkers < 2:
        text = f"They read as {talkers:g}. Turn off the microphone's noise suppression."
        return RoomFinding(FAIL, SEVERAL.name, text)
    return RoomFinding(OK, SEVERAL.name, f"They read as {talkers:g}.")


def _array(inside: list[Count]) -> RoomFinding:
    if fault := Counter(count.array_fault for count in inside).most_common(1)[0][0]:
        return RoomFinding(FAIL, "array", advice(ARRAY_FAULTS[fault]))
    return RoomFinding(OK, "array", "Its channels agree with its geometry.")


def _unwanted_talk(
    step: Step, talk: list[Count], seats: Doubles, safe_db: int, ignored: list[list[float]]
) -> RoomFinding:
    """Talk from outside or from a loudspeaker. Any arc that is offered is added to `ignored`."""
    if not talk:
        return RoomFinding(OK, step.name, "It is not counted.")
    if step is DOOR and _level_db(talk) < safe_db:
        text = "It is counted, but is fainter than any talk inside, so a level can leave it out."
        return RoomFinding(NOTE, step.name, text, {"occupancy.min_level_db": safe_db})
    bearings = _bearings(talk)
    if len(bearings):
        middle = int(min(bearings, key=lambda one: apart_deg(bearings, one).sum()))
        steady = np.median(apart_deg(bearings, middle)) < _HALF_ARC_DEG
        if steady and np.all(apart_deg(seats, middle) > _HALF_ARC_DEG):
            ignored.append([(middle - _HALF_ARC_DEG) % 360, (middle + _HALF_ARC_DEG) % 360])
            text = f"It is counted, and comes from {middle} degrees, where nobody talked."
            return RoomFinding(NOTE, step.name, text, {"microphone.ignore_directions": [*ignored]})
    if step is DOOR:
        advice = "Keep the door shut, or move the microphone away from it."
    else:
        advice = "Set inputs.loudspeaker, so that calls don't raise `participants`."
    return RoomFinding(
        NOTE, step.name, f"It is counted, and can't be told from talk inside. {advice}"
    )


def _counts(heard: CountsByStep, step: Step) -> list[Count]:
    return [count for count in heard.get(step, ()) if count]


def _talk(heard: CountsByStep, step: Step) -> list[Count]:
    """The windows that would count towards occupying the room."""
    return [count for count in _counts(heard, step) if count.talkers and insideness(count) > 0]


def _level_db(counts: list[Count]) -> float:
    return median(count.level_db for count in counts)


def _bearings(counts: list[Count]) -> Doubles:
    return np.array(
        [count.directions[0].azimuth_deg for count in counts if count.directions], float
    )
