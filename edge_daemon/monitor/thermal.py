"""Temperature and throttling. A sensor that is absent or failing reads None."""

from contextlib import suppress
from pathlib import Path

from edge_daemon.monitor.vcgencmd import vcgencmd

SYS = Path("/sys")
_PI_FLAGS = ("undervoltage", "frequency_capped", "throttled", "soft_temperature_limit")


def temperature_c(sys: Path = SYS) -> float | None:
    """The hottest thermal zone. AMD's processors have none, and report through hwmon."""
    files = list(sys.glob("class/thermal/thermal_zone*/temp"))
    for name in sys.glob("class/hwmon/hwmon*/name"):
        with suppress(OSError):
            if name.read_text().strip() in ("k10temp", "zenpower"):
                files += name.parent.glob("temp*_input")
    readings = []
    for file in files:
        with suppress(OSError, ValueError):
            readings.append(int(file.read_text()) / 1000)
    return max(readings, default=None)


class Throttling:
    def __init__(self, sys: Path = SYS) -> None:
        self._counters = list(sys.glob("devices/system/cpu/cpu*/thermal_throttle/*_throttle_count"))
        self._events = 0
        self.read()

    def read(self) -> list[str] | None:
        """A Pi's present flags, or whether an x86 CPU has throttled since the last call."""
        try:
            if self._counters:
                before, self._events = self._events, sum(int(c.read_text()) for c in self._counters)
                return ["throttled"] if self._events > before else []
            bits = int(vcgencmd("get_throttled").partition("=")[2], 16)
        except (OSError, ValueError):
            return None
        return [flag for bit, flag in enumerate(_PI_FLAGS) if bits >> bit & 1]
