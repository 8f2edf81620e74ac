import pytest

from edge_daemon.messages.state import Basis, Occupancy, ventilate_for

UNKNOWN = Occupancy(None, None, None, None, 0, None, None)
VACANT = Occupancy(0, 0, 0, False, 20, False, None)


def between(low, high):
    return Occupancy(low, low, high, True, 0, True, Basis.SEATS)


@pytest.mark.parametrize(
    ("occupancy", "capacity", "people"),
    [
        (VACANT, 8, 0),
        (VACANT, None, 0),
        (between(3, 5), 8, 5),
        (between(3, 5), None, 5),
        (between(3, 7), 4, 4),
        (between(6, 8), 4, 6),
        (between(1, None), 4, 4),
        (between(1, None), 30, 30),
        (between(1, None), None, 10),
        (between(7, None), 4, 7),
        (UNKNOWN, 8, 8),
        (None, 8, 8),
        (None, None, 10),
    ],
)
def test_air_is_for_the_top_of_the_range_within_the_seats_or_else_for_a_full_room(
    occupancy, capacity, people
):
    assert ventilate_for(occupancy, capacity) == people
