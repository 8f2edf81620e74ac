import pytest

from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.ear import devices
from edge_daemon.ear.devices import SoundDevice, busy_cards, choose, usb_port_of
from edge_daemon.protocol.failures import NoMicrophone


def usb(card, port, is_default=False):
    return SoundDevice(card, f"USB PnP Sound Device: Audio (hw:{card},0)", 1, port, is_default)


DEFAULT = SoundDevice(9, "default", 32, None, True)
TWINS = [usb(1, "1-1.2"), usb(2, "1-1.3"), SoundDevice(8, "sysdefault", 32, None, False), DEFAULT]


@pytest.fixture
def twins(tmp_path, monkeypatch):
    """Two identical USB microphones and an HDMI output, as the kernel lists them."""
    monkeypatch.setattr(devices, "SOUND_CARDS", tmp_path)
    monkeypatch.setattr(devices, "ASOUND", tmp_path)
    for card, port in ((1, "1-1.2"), (2, "1-1.3")):
        (interface := tmp_path / "usb1" / port / f"{port}:1.0").mkdir(parents=True)
        (tmp_path / f"card{card}").mkdir()
        (tmp_path / f"card{card}/device").symlink_to(interface)
    (tmp_path / "cards").write_text(
        " 0 [vc4hdmi        ]: vc4-hdmi - vc4-hdmi\n                      vc4-hdmi\n"
        " 1 [Device         ]: USB-Audio - USB PnP Sound Device\n                      C-Media\n"
        " 2 [Device_1       ]: USB-Audio - USB PnP Sound Device\n                      C-Media\n"
    )
    (tmp_path / "pcm").write_text(
        "00-00: MAI PCM i2s-hifi-0 : MAI PCM i2s-hifi-0 : playback 1\n"
        "01-00: USB Audio : USB Audio : capture 1\n"
        "02-00: USB Audio : USB Audio : playback 1 : capture 1\n"
    )


@pytest.mark.parametrize(
    ("settings", "index"),
    [({}, 9), ({"device": "default"}, 9), ({"device": "HW:2"}, 2), ({"usb_port": "1-1.2"}, 1)],
)
def test_a_microphone_is_chosen_by_name_port_or_default(settings, index):
    assert choose(TWINS, MicrophoneSettings(**settings)).index == index


def test_an_ambiguous_name_is_refused_with_the_ports():
    with pytest.raises(NoMicrophone, match=r"Several.*usb_port 1-1\.2.*usb_port 1-1\.3"):
        choose(TWINS, MicrophoneSettings("USB PnP"))


def test_the_usb_port_comes_from_sysfs(twins):
    assert [usb_port_of(device.name) for device in TWINS] == ["1-1.2", "1-1.3", None, None]


def test_a_busy_card_is_still_listed_so_its_twin_is_never_taken_for_it(twins):
    free = [usb(2, "1-1.3", is_default=True)]
    listed = free + busy_cards(free)
    assert listed[1:] == [SoundDevice(None, usb(1, "").name, 0, "1-1.2", False)]
    with pytest.raises(NoMicrophone, match="Several"):
        choose(listed, MicrophoneSettings("USB PnP"))
    for settings in (MicrophoneSettings(usb_port="1-1.2"), MicrophoneSettings()):
        assert choose(listed, settings).index is None
