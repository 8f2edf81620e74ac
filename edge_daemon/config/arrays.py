"""Microphone arrays that are known by name."""

from dataclasses import dataclass

Positions = tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class KnownArray:
    card: str  # part of its ALSA name
    card_channels: int
    channels: tuple[int, ...]  # the raw microphones
    positions_mm: Positions
    half_turns: bool = False  # some openings give its channels as 3, 4, 1, 2


ARRAYS = {
    "respeaker-usb": KnownArray(
        "ReSpeaker 4 Mic Array", 6, (2, 3, 4, 5), ((-23, -23), (23, -23), (23, 23), (-23, 23))
    ),
    "respeaker-xvf3800": KnownArray(
        "XVF3800", 6, (3, 4, 5, 6), ((33, -33), (33, 33), (-33, 33), (-33, -33))
    ),
    "respeaker-2-hat": KnownArray("seeed-2mic", 2, (1, 2), ((-29, 0), (29, 0))),
    "respeaker-4-hat": KnownArray(
        "seeed-4mic",
        4,
        (1, 2, 3, 4),
        ((-40.5, 0), (0, 40.5), (40.5, 0), (0, -40.5)),
        half_turns=True,
    ),
    "respeaker-6-hat": KnownArray(
        "seeed-8mic",
        8,
        (1, 2, 3, 4, 5, 6),
        ((-23, 40), (-46, 0), (-23, -40), (23, -40), (46, 0), (23, 40)),
    ),
}


def recognise_array(card_name: str, card_channels: int) -> str | None:
    """The value for `microphone.array`, if the card is known and gives its raw microphones."""
    for name, array in ARRAYS.items():
        if array.card.casefold() in card_name.casefold() and card_channels >= array.card_channels:
            return name
    return None
