"""Cards that this machine doesn't have, behind PortAudio's interface, on a simulated clock."""

from types import SimpleNamespace

import numpy as np
import pytest

from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.config.schedule import Sampling
from edge_daemon.ear import microphone, portaudio
from edge_daemon.ear.devices import SoundDevice
from edge_daemon.ear.source import Format
from edge_daemon.host.clock import SimulatedClock
from edge_daemon.protocol.failures import (
    MicrophoneFailed,
    MicrophoneStalled,
    NoMicrophone,
    Overflow,
)
from edge_daemon.protocol.pipe import Assignment

RATE = 16_000
CARD = SoundDevice(0, "Speakerphone: Audio (hw:77,0)", 1, None, False)
SOUND = np.random.default_rng(0).normal(0, 0.01, (12 * RATE, 1)).astype(np.float32)


@pytest.fixture
def open_card(monkeypatch):
    def open_card(sound=SOUND, granted_s=0.64, device=CARD, **settings):
        """Each opening plays `sound` from its start, and overflows as ALSA does."""
        clock = SimulatedClock(0)

        class Stream:
            buffer_s = granted_s

            def __init__(self, *_):
                self._taken = 0

            def start(self):
                self._started = clock.monotonic()

            def read_ready(self, into):
                ready = (
                    min(int((clock.monotonic() - self._started) * RATE), len(sound)) - self._taken
                )
                if ready > granted_s * RATE:
                    raise Overflow
                block = sound[self._taken :][: min(ready, len(into))]
                into[: len(block)] = block
                self._taken += len(block)
                return len(block)

            def close(self): ...

        monkeypatch.setattr(microphone, "Stream", Stream)
        monkeypatch.setattr(microphone, "best_format", lambda *_: Format(RATE, 1))
        assignment = Assignment(MicrophoneSettings(**settings), Sampling())
        return microphone.Microphone(device, assignment, clock), clock

    return open_card


def window(source, seconds=5):
    samples = np.zeros((seconds * RATE, 1), np.float32)
    try:
        for start in range(0, len(samples), RATE // 2):
            source.read(samples[start : start + RATE // 2])
    finally:
        source.end_window()
    return samples


@pytest.mark.parametrize("opening", [np.ones(RATE // 10), np.zeros(RATE), np.zeros(3 * RATE)])
def test_a_burst_or_zeros_on_opening_are_left_out_of_the_window(open_card, opening):
    source, _ = open_card(np.concatenate([opening[:, None], SOUND]))
    heard = window(source)
    assert heard.all()
    assert abs(heard).max() < 0.1


def test_a_card_that_was_slow_to_settle_is_always_given_as_long(open_card):
    source, clock = open_card(sound := np.concatenate([np.zeros((2 * RATE, 1)), SOUND]))
    window(source)
    gated_s, sound[: 2 * RATE] = clock.monotonic(), SOUND[: 2 * RATE]
    window(source)
    assert clock.monotonic() - gated_s == pytest.approx(gated_s, abs=0.05)


@pytest.mark.parametrize("granted_s", [0.05, 0.17, 0.3])
def test_a_short_buffer_never_overflows(open_card, granted_s):
    assert window(open_card(granted_s=granted_s)[0]).all()


def test_a_card_that_stops_sending_is_a_fault(open_card):
    with pytest.raises(MicrophoneStalled):
        window(open_card(SOUND[:RATE])[0])


def test_audio_that_a_server_kept_through_a_pause_is_dropped(open_card):
    source, clock = open_card(granted_s=60)
    source.read(block := np.zeros((RATE // 2, 1), np.float32))
    clock.sleep(4)
    with pytest.raises(Overflow):
        source.read(block)


def test_a_number_that_has_passed_to_another_card_is_not_opened(open_card, monkeypatch):
    source, _ = open_card()
    monkeypatch.setattr(microphone, "usb_port_of", lambda _: "1-3")
    with pytest.raises(MicrophoneFailed):
        window(source)


def test_a_busy_card_and_a_missing_channel_are_named(open_card):
    with pytest.raises(NoMicrophone, match="is busy"):
        open_card(device=SoundDevice(None, CARD.name, 0, None, False))
    with pytest.raises(NoMicrophone, match="channel 4"):
        open_card(channels=(4,))


@pytest.mark.parametrize(
    ("name", "on_a_server", "offered", "chosen"),
    [
        (CARD.name, False, {16_000}, 16_000),
        (CARD.name, False, {8_000, 32_000}, 32_000),
        (CARD.name, False, {16_000, 48_000}, 16_000),
        ("default", False, {16_000, 48_000}, 48_000),
        ("default", True, {16_000, 48_000}, 16_000),
        ("jack", True, {48_000}, 48_000),
    ],
)
def test_rates_are_probed_since_the_default_may_be_a_loudspeakers(
    monkeypatch, name, on_a_server, offered, chosen
):
    def check_input_settings(*_, samplerate):
        if samplerate not in offered:
            raise ValueError

    sounddevice = SimpleNamespace(
        PortAudioError=ValueError,
        query_devices=lambda _: {"default_samplerate": 48_000.0},
        check_input_settings=check_input_settings,
    )
    monkeypatch.setattr(portaudio, "load", lambda: sounddevice)
    device = SoundDevice(0, name, 1, None, False)
    assert portaudio.best_format(device, None, on_a_server) == Format(chosen, 1)
