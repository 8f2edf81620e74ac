"""What really happens in a room, half an hour at a time. The mix is a guess.

Times are counted in windows from Monday's midnight.
"""

from dataclasses import dataclass, field

import numpy as np

from edge_daemon.lab.evaluation.tracking import PER_MINUTE
from edge_daemon.lab.scenes.stays import STAYS, Stay

OPENS, CLOSES = 8, 18
HOUR = 60 * PER_MINUTE
DAY, SLOT = 24 * HOUR, HOUR // 2

QUIET = Stay(False)
MEETING, WORKING, READING = "meeting", "working", "reading"
ZEROS, HISS = "zeros", "hiss"

# The motion sensor sees everybody come and go. In between they move at random, this often.
_MOVES_EVERY_MINUTES = {MEETING: 0.5, WORKING: 2, READING: 5}
_STAYS_ON = PER_MINUTE


@dataclass(frozen=True)
class Slot:
    booking: str | None = None  # its row in the table
    use: str | None = None
    comes: tuple[int, int] = (0, 2)  # between these minutes
    leaves: tuple[int, int] = (25, 30)
    empty: Stay = QUIET  # what is heard while nobody is there
    dead: str | None = None  # what a dead microphone sends instead


ON_TIME = Slot("Meeting, on time", MEETING)
LATE = Slot("Meeting, 2 to 14 minutes late", MEETING, comes=(2, 14))
TOO_LATE = Slot("Meeting, after the grace period", MEETING, comes=(16, 20))
WORK = Slot("Quiet work", WORKING)
READER = Slot("A still reader", READING)
EARLY_READER = (
    Slot(None, READING, comes=(20, 28), leaves=(30, 30)),
    Slot("A still reader, there before the start", READING, comes=(0, 0)),
)
UNHEARD = "Meeting, with a dead microphone"
NO_SHOWS = (
    Slot("No-show, in a quiet room"),
    Slot("No-show, right after a meeting"),
    Slot("No-show, amid the building's sounds", empty=STAYS["empty"]),
    Slot("No-show, with people in the corridor", empty=STAYS["corridor"]),
    Slot("No-show, with talk next door", empty=STAYS["next-door"]),
)
_PLAIN, _AFTER_MEETING, *_AMID_SOUNDS = NO_SHOWS

# Each is a few slots in a row. Every room has all of them in its week, in an order of its own.
EPISODES = (
    *[(ON_TIME,)] * 6,
    *[(LATE,)] * 7,
    *[(TOO_LATE,)] * 2,
    *[(WORK,), (READER,), EARLY_READER] * 6,
    *[(_PLAIN,), (ON_TIME, _AFTER_MEETING), *((slot,) for slot in _AMID_SOUNDS)] * 5,
    *[(Slot(UNHEARD, MEETING, dead=dead),) * 3 for dead in (ZEROS, HISS)],
    *[(Slot(None, MEETING),), (Slot(None, WORKING),)] * 2,
    *[(Slot(),), (Slot(empty=STAYS["empty"]),), (Slot(empty=STAYS["corridor"]),)] * 4,
)


@dataclass(frozen=True)
class Scene:
    start: int
    end: int
    slot: Slot
    people: int


@dataclass
class RoomPlan:
    capacity: int
    closes: int  # the hour at which quiet hours begin
    days: int = 0
    scenes: list[Scene] = field(default_factory=list)
    bookings: dict[int, Slot] = field(default_factory=dict)  # by their start

    @property
    def people(self):
        people = np.zeros(self.days * DAY, int)
        for scene in self.scenes:
            people[scene.start : scene.end] = scene.people
        return people

    @property
    def slots_a_day(self):
        """The room is still unknown when quiet hours end, so one more slot comes first, empty."""
        return 2 * (self.closes - OPENS) - 1

    def add_day(self, rng, slots):
        opens = self.days * DAY + OPENS * HOUR
        self.days += 1
        spare = [Slot()] * (self.slots_a_day - len(slots))
        for number, slot in enumerate([Slot(), *slots, *spare]):
            self._add(rng, opens + number * SLOT, slot)

    def _add(self, rng, start, slot):
        if slot.booking:
            self.bookings[start] = slot
        comes = leaves = start
        if slot.use:
            comes, leaves = (
                start + int(rng.integers(first * PER_MINUTE, last * PER_MINUTE, endpoint=True))
                for first, last in (slot.comes, slot.leaves)
            )
        people = int(rng.integers(2, self.capacity, endpoint=True)) if slot.use == MEETING else 1
        parts = (start, comes, 0), (comes, leaves, people), (leaves, start + SLOT, 0)
        self.scenes += [Scene(begin, end, slot, n) for begin, end, n in parts if begin < end]


def plan_room(rng, capacity, episodes=EPISODES, closes=CLOSES):
    plan, slots = RoomPlan(capacity, closes), []
    for pick in rng.permutation(len(episodes)):
        if len(slots) + len(episodes[pick]) > plan.slots_a_day:
            plan.add_day(rng, slots)
            slots = []
        slots += episodes[pick]
    plan.add_day(rng, slots)
    return plan


def motion_sensor(rng, plan):
    """Whether it is on, at each window."""
    moves = np.diff(plan.people, prepend=0) != 0
    moves[(OPENS - 1) * HOUR :: DAY] = True  # the cleaner, which shows that it works
    for scene in plan.scenes:
        if scene.people:
            chance = 1 - np.exp(-1 / (_MOVES_EVERY_MINUTES[scene.slot.use] * PER_MINUTE))
            moves[scene.start : scene.end] |= rng.random(scene.end - scene.start) < chance
    return held(moves, _STAYS_ON)


def held(flags, windows):
    """Each flag lasts for so many windows."""
    return np.convolve(flags, np.ones(windows))[: len(flags)] > 0
