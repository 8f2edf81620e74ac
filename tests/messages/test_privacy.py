import json

import pytest

from edge_daemon.config.reader import parse_settings
from edge_daemon.config.room import Config
from edge_daemon.messages.privacy import ClosedTimes, PrivacySettings
from edge_daemon.messages.status import Status
from edge_daemon.sensor.privacy import privacy_settings
from tests.rig.parts import ROOT, check_schema

EVERYTHING = """
sampling: {window_s: 3, interval_s: 30}
quiet_hours: {start: "19:00", end: "24:00", weekdays: [sun, sat], time_zone: Europe/Berlin,
              motion_only: true}
microphone: {array: respeaker-usb}
occupancy: {quiet_work: false}
inputs: {motion: [{topic: pir}], pause: {topic: button}}
outputs: {summaries_only: true}
"""


def status_of(settings):
    config = parse_settings(f"site: hq\nroom: lab\n{settings}", ROOT / "lab.yaml", Config)
    status = Status("listening", None, "0.4.0", "model", 20, privacy=privacy_settings(config))
    check_schema("status", sent := json.loads(status.encode()))
    return sent


def received(sent):
    return Status.decode(json.dumps(sent).encode())


def test_status_carries_the_settings_that_matter_to_occupants():
    night = ClosedTimes("19:00", "00:00", (6, 7), "Europe/Berlin")
    assert received(status_of(EVERYTHING)).privacy == PrivacySettings(
        3, 30, night, 60, True, False, True, True, False
    )
    assert received(status_of("")).privacy == PrivacySettings(
        5, 20, None, None, False, True, False, False, True
    )


def test_motion_only_is_not_claimed_for_a_room_without_a_motion_sensor():
    privacy = received(status_of("quiet_hours: {weekdays: [mon], motion_only: true}")).privacy
    assert not privacy.motion_only
    assert (privacy.quiet_hours.start, privacy.quiet_hours.weekdays) == (None, (1,))


def test_settings_that_lack_any_one_are_unknown_and_the_status_still_counts():
    sent = status_of(EVERYTHING)
    for missing in sent["privacy"]:
        rest = {key: value for key, value in sent["privacy"].items() if key != missing}
        status = received(sent | {"privacy": rest})
        assert (status.reason, status.privacy) == ("listening", None)


@pytest.mark.parametrize("change", [{"start": "dusk"}, {"end": None}, {"weekdays": "sat"}])
def test_quiet_hours_that_make_no_sense_leave_the_settings_unknown(change):
    sent = status_of(EVERYTHING)
    sent["privacy"]["quiet_hours"] |= change
    assert received(sent).privacy is None
