"""Set what the sensors and the hub made of the week against what really happened."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from benchmarks.week.hub import run_hub
from benchmarks.week.plan import DAY, HOUR, NO_SHOWS, RoomPlan, held, motion_sensor
from benchmarks.week.sensor import SimulatedSensor
from benchmarks.week.sounds import HeardRoom
from edge_daemon.config.hub import BookingSettings
from edge_daemon.config.occupancy import OccupancySettings
from edge_daemon.lab.evaluation.presence import THRESHOLD_DB
from edge_daemon.lab.evaluation.tracking import PER_MINUTE

ALL_NO_SHOWS, WITH_MOTION = "All no-shows", "`ventilate_for`, with motion"
_SCHEDULE, _TRUTH = "Fixed schedule", "The true number of people"
_GRACE = BookingSettings().grace_minutes * PER_MINUTE
_HOLD = round(OccupancySettings().hold_minutes * PER_MINUTE)


@dataclass(frozen=True)
class SensedRoom:
    plan: RoomPlan
    heard: HeardRoom
    motion: np.ndarray
    alone: SimulatedSensor
    with_motion: SimulatedSensor


def sense(rng, name, plan, heard, confusion, array=False):
    """Both sensors get the same counts."""
    motion, parts = motion_sensor(rng, plan), (plan, heard.counts, confusion, array)
    sensors = SimulatedSensor(name, *parts), SimulatedSensor(f"{name}-motion", *parts, motion)
    return SensedRoom(plan, heard, motion, *(sensor.run() for sensor in sensors))


def booking_figures(folder, rooms):
    """For each kind of booking, how many were called no-shows or released. Then the totals."""
    outcomes = run_hub(folder, [room.alone for room in rooms] + [r.with_motion for r in rooms])
    rows, totals = defaultdict(Counter), Counter()
    for room in rooms:
        alone, with_motion = outcomes[room.alone.name], outcomes[room.with_motion.name]
        people, unbooked = room.plan.people, room.plan.people > 0
        for start, slot in room.plan.bookings.items():
            verdicts = {
                "bookings": True,
                "microphone": start in alone.no_shows,
                "released with motion": start in with_motion.released,
                **_peers(room, start),
            }
            for row in (slot.booking, *[ALL_NO_SHOWS] * (slot in NO_SHOWS)):
                rows[row].update({name: int(verdict) for name, verdict in verdicts.items()})
        for scene in room.plan.scenes:
            unbooked[scene.start : scene.end] &= not scene.slot.booking
        came = [people[start : at + 1].any() for start, at in with_motion.released.items()]
        totals["Bookings released with somebody in the room, or after somebody came"] += sum(came)
        totals["Bookings released without a motion sensor"] += len(alone.released)
        totals["Hours freed, with motion"] += with_motion.use.hours_freed
        totals["Hours of use without a booking"] += unbooked.sum() / HOUR
        totals["The same in the report, from the microphone"] += alone.use.hours_unbooked
        totals["The same in the report, with motion"] += with_motion.use.hours_unbooked
    return rows, totals


def _peers(room, start):
    """Whether each plainer rule would call the booking a no-show. None does if it hears nothing."""
    counts = [room.heard.counts[window] for window in range(start, start + _GRACE)]
    loud_db = room.heard.tone_db[start // DAY] + THRESHOLD_DB
    return {
        "talk alone": all(count and not count.talkers for count in counts),
        "loudness": all(count and count.level_db <= loud_db for count in counts),
        "motion alone": not room.motion[start : start + _GRACE].any(),
    }


def air_figures(rooms):
    """For each control, in opening hours: shares of a full room's air, and of the time in use."""
    each_room = [_controls(room) for room in rooms]
    controls = {name: np.concatenate([room[name] for room in each_room]) for name in each_room[0]}
    full, people = controls[_SCHEDULE], controls[_TRUTH]

    def shares(supplied):
        return supplied.sum() / full.sum(), (supplied < people).sum() / (people > 0).sum()

    # Without a CO2 sensor, an occupied room gets the air of a full one.
    return {
        name: (*shares(supplied), *shares(full * (supplied > 0)))
        for name, supplied in controls.items()
    }


def _controls(room):
    """For how many people each supplies air, at every window of the opening hours."""
    people, full = room.plan.people, room.plan.capacity
    controls = {
        _SCHEDULE: np.full_like(people, full),
        "Ideal motion sensor, with no hold": full * (people > 0),
        "Ideal motion sensor, with the same hold": full * held(people > 0, _HOLD + 1),
        "`ventilate_for`, from the microphone": room.alone.ventilate_for,
        WITH_MOTION: room.with_motion.ventilate_for,
        _TRUTH: people,
    }
    is_open = np.isin(np.arange(len(people)), list(room.heard.counts))
    return {name: supplied[is_open] for name, supplied in controls.items()}
