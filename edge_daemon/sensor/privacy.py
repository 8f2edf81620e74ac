"""What a room's config means for its occupants. The hub prints their notice from this."""

import time

from edge_daemon.config.room import Config
from edge_daemon.config.schedule import QuietHours
from edge_daemon.messages.privacy import ClosedTimes, PrivacySettings
from edge_daemon.occupancy.pause import pause_minutes


def privacy_settings(config: Config) -> PrivacySettings:
    quiet_hours, inputs = config.quiet_hours, config.inputs
    return PrivacySettings(
        window_s=config.sampling.window_s,
        interval_s=config.sampling.interval_s,
        quiet_hours=_closed_times(quiet_hours) if quiet_hours else None,
        pause_minutes=pause_minutes(inputs.pause) if inputs.pause else None,
        array=bool(config.microphone.geometry_mm),
        quiet_work=config.occupancy.quiet_work,
        motion_sensor=bool(inputs.motion),
        motion_only=bool(inputs.motion and quiet_hours and quiet_hours.motion_only),
        live=not config.outputs.summaries_only,
    )


def _closed_times(hours: QuietHours) -> ClosedTimes:
    # Such as "CET/CEST". It shows a machine that was left in the wrong zone.
    machines_zone = "/".join(dict.fromkeys(time.tzname))
    return ClosedTimes(
        start=f"{hours.start:%H:%M}" if hours.start else None,
        end=f"{hours.end:%H:%M}" if hours.end else None,
        weekdays=tuple(sorted({day + 1 for day in hours.weekdays})),
        time_zone=hours.time_zone.key if hours.time_zone else machines_zone,
    )
