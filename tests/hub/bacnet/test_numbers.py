import pytest

from edge_daemon.config.hub import BacnetSettings
from edge_daemon.config.spreadsheet import ListedRoom
from tests.rig.history import Recording


@pytest.fixture
def numbers(tmp_path):
    """Starts and stops a hub on these rooms, and gives their numbers."""

    def start(*rooms):
        listed = [ListedRoom(room) if isinstance(room, str) else room for room in rooms]
        hub = Recording(tmp_path, listed=listed, bacnet=BacnetSettings("127.0.0.1/32", 1))
        hub.stop()
        start.warnings = hub.warnings
        return dict(hub.site.rooms(lambda room: (room.listing.room, room.number)))

    return start


@pytest.mark.parametrize("lost", ["history.sqlite", "hq-bacnet-numbers.json"])
def test_no_number_moves_or_is_reused_when_either_copy_is_lost(numbers, tmp_path, lost):
    assert numbers("a", "b", "c") == {"a": 1, "b": 2, "c": 3}
    (tmp_path / lost).unlink()
    assert numbers("d", "c", "a") == {"d": 4, "c": 3, "a": 1}


def test_the_lists_number_wins_and_the_ones_left_behind_are_not_reused(numbers, caplog):
    numbers("a", "b")
    assert numbers("a", ListedRoom("b", bacnet_number=1), "c") == {"a": 3, "b": 1, "c": 4}
    assert "gives b BACnet number 1, which a had" in caplog.text
    assert numbers("a", "b", "c") == {"a": 3, "b": 1, "c": 4}


def test_a_renamed_room_keeps_its_number(numbers):
    numbers("a", "old")
    for _ in range(2):
        assert numbers(ListedRoom("new", formerly="old"), "a") == {"new": 2, "a": 1}


def test_no_number_is_guessed_while_the_earlier_ones_cannot_be_read(numbers, tmp_path):
    (tmp_path / "history.sqlite").write_bytes(b"damaged" * 1000)
    assert numbers("a", ListedRoom("b", bacnet_number=7)) == {"a": None, "b": 7}
    assert "bacnet_number" in numbers.warnings[0]
