import pytest

from edge_daemon.clock import SimulatedClock
from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.ear import devices, microphone
from edge_daemon.ear.devices import Device, choose, usb_port_of
from edge_daemon.ear.source import Format, NoMicrophone


def usb(card, port):
    return Device(
        card, f"USB PnP Sound Device: Audio (hw:{card},0)", Format(48_000, 1), port, False
    )


def plug(cards, card, port):
    (interface := cards / "usb1" / port / f"{port}:1.0").mkdir(parents=True, exist_ok=True)
    (cards / f"card{card}").mkdir(exist_ok=True)
    (link := cards / f"card{card}/device").unlink(missing_ok=True)
    link.symlink_to(interface)


DEFAULT = Device(9, "default", Format(44_100, 2), None, True)
TWINS = [
    usb(1, "1-1.2"),
    usb(2, "1-1.3"),
    Device(8, "sysdefault", Format(44_100, 2), None, False),
    DEFAULT,
]


@pytest.mark.parametrize(
    ("settings", "index"),
    [({}, 9), ({"device": "default"}, 9), ({"device": "HW:2"}, 2), ({"usb_port": "1-1.2"}, 1)],
)
def test_a_microphone_is_chosen_by_name_port_or_default(settings, index):
    assert choose(TWINS, MicrophoneSettings(**settings)).index == index


def test_an_ambiguous_name_is_refused_with_the_ports():
    with pytest.raises(NoMicrophone, match=r"Several.*usb_port 1-1\.2.*usb_port 1-1\.3"):
        choose(TWINS, MicrophoneSettings("USB PnP"))


def test_the_usb_port_comes_from_sysfs(tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "SOUND_CARDS", tmp_path)
    plug(tmp_path, 2, "1-1.3")
    assert [usb_port_of(device.name) for device in TWINS] == [None, "1-1.3", None, None]


def test_microphones_that_swap_numbers_between_windows_are_followed(tmp_path, monkeypatch):
    class PortAudio:
        PortAudioError = OSError

        class RawInputStream:
            def __init__(self, device, **_):
                opened.append(device)

            def start(self): ...

            def close(self, ignore_errors): ...

    opened = []
    monkeypatch.setattr(devices, "SOUND_CARDS", tmp_path)
    monkeypatch.setattr(microphone, "portaudio", PortAudio)
    monkeypatch.setattr(
        microphone, "input_devices", lambda _: [usb(n, usb_port_of(f"(hw:{n},0)")) for n in (1, 2)]
    )
    ours = microphone.Microphone(MicrophoneSettings(usb_port="1-2"), SimulatedClock(0))
    for ports in (("1-2", "1-3"), ("1-3", "1-2")):
        for card, port in enumerate(ports, 1):
            plug(tmp_path, card, port)
        ours.begin_window()
        ours.end_window()
    assert opened == [1, 2]
