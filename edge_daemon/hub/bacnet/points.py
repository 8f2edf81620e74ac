"""A room's BACnet points: their numbers, names and values."""

from typing import NamedTuple

from edge_daemon.hub.export import as_csv
from edge_daemon.hub.room import WatchedRoom
from edge_daemon.hub.site import Site
from edge_daemon.limits import MAX_TALKERS
from edge_daemon.messages.state import ventilate_for

ANALOG, BINARY = "analog-input", "binary-input"
INSTANCES_A_ROOM = 10


class Point(NamedTuple):
    field: str
    kind: str
    offset: int
    meaning: str


POINTS = (
    Point("participants", ANALOG, 0, "People taking part in the talk"),
    Point("participants_low", ANALOG, 1, "Low end of the range of participants"),
    Point("participants_high", ANALOG, 2, "High end of the range; 10 is ten or more"),
    Point("talkers", ANALOG, 3, "People who spoke in the last window"),
    Point("ventilate_for", ANALOG, 4, "People to supply air for"),
    Point("occupied", BINARY, 0, "Active while the room is occupied"),
)


class RoomPoints(NamedTuple):
    """A room at one moment. `values` holds only what is known."""

    number: int
    room: str
    label: str
    seats: int
    values: dict[str, int]

    def identifier(self, point: Point) -> tuple[str, int]:
        return point.kind, INSTANCES_A_ROOM * self.number + point.offset

    def name(self, point: Point) -> str:
        return f"{self.room}/{point.field}"

    def description(self, point: Point) -> str:
        return f"{self.label}: {point.meaning}"

    def safe_value(self, point: Point) -> int:
        """A controller that ignores the fault then ventilates for a full room."""
        return 1 if point.kind == BINARY else self.seats


def points_of(room: WatchedRoom) -> RoomPoints | None:
    """None until a new room has been given its number."""
    if room.number is None:
        return None
    values = room.state.values() if room.state else {}
    if values.get("participants") is not None and values["participants_high"] is None:
        values["participants_high"] = MAX_TALKERS
    # For an unknown room it is the safe value, and the fault flag says so.
    values["ventilate_for"] = None if values.get("occupied") is None else room.ventilate_for
    known = [point.field for point in POINTS if values.get(point.field) is not None]
    listing = room.listing
    return RoomPoints(
        room.number,
        listing.room,
        room.name or listing.room,
        ventilate_for(None, room.capacity),
        {field: int(values[field]) for field in known},
    )


def points_list(site: Site, device_id: int) -> bytes:
    header = "device object_type instance object_name room field description value_in_fault"
    rows = (
        (
            device_id,
            *room.identifier(point),
            room.name(point),
            room.room,
            point.field,
            room.description(point),
            room.safe_value(point),
        )
        for room in sorted(filter(None, site.rooms(points_of)))
        for point in POINTS
    )
    return as_csv(header.split(), rows)
