import pytest

from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.ear.devices import SoundDevice
from edge_daemon.errors import UsageError
from edge_daemon.rollout.microphones import lasting_name, pick

DEVICES = [
    SoundDevice(0, "USB PnP: Audio (hw:1,0)", 1, "1-1.2", False),
    SoundDevice(1, "googlevoicehat: - (hw:2,0)", 2, None, True),
    SoundDevice(2, "USB PnP: Audio (hw:3,0)", 1, "1-1.3", False),
    SoundDevice(3, "Loopback: PCM (hw:4,0)", 2, None, False),
    SoundDevice(4, "Loopback: PCM (hw:4,1)", 2, None, False),
]


@pytest.mark.parametrize(
    ("devices", "wanted", "name", "port"),
    [
        (DEVICES[:2], "", None, "1-1.2"),
        (DEVICES, "3", None, "1-1.3"),
        (DEVICES, "voicehat", "googlevoicehat: -", None),
        (DEVICES, "5", "Loopback: PCM (hw:4,1)", None),
    ],
)
def test_a_microphone_is_named_by_what_best_outlasts_a_reboot(devices, wanted, name, port):
    assert lasting_name(pick(devices, wanted), devices) == MicrophoneSettings(name, port)


@pytest.mark.parametrize("wanted", ["", "USB"])
def test_an_ambiguous_choice_is_refused(wanted):
    with pytest.raises(UsageError, match=r"(?i)several"):
        pick(DEVICES, wanted)
