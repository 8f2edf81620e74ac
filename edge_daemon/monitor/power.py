"""Energy meters. Each measures a socket or a board, never this process."""

import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from edge_daemon.monitor.vcgencmd import vcgencmd

POWERCAP = Path("/sys/class/powercap")


class MeterUnavailable(Exception):
    """The message says why, and what would help."""


class Meter(Protocol):
    name: str
    covers: str
    sample_every_s: float

    def joules(self) -> float:
        """Energy since the last call."""


def find_meter(powercap: Path = POWERCAP) -> Meter:
    if domains := _rapl_domains(powercap):
        return Rapl(domains)
    try:
        return PiPowerChip()
    except FileNotFoundError:
        raise MeterUnavailable("this machine has neither RAPL nor a Pi 5 power chip") from None
    except OSError as error:
        raise MeterUnavailable(
            f"vcgencmd failed ({error}); only a Pi 5 has a power chip, "
            "and the service needs /dev/vcio_gencmd: see docs/deploy.md"
        ) from None


@dataclass(frozen=True)
class _Domain:
    name: str
    folder: Path

    def microjoules(self, file: str = "energy_uj") -> int:
        try:
            return int((self.folder / file).read_text())
        except PermissionError:
            raise MeterUnavailable(
                f"permission denied on {self.folder / file}, which is root-only since Linux 5.10; "
                "docs/deploy.md shows how to grant it to this service alone"
            ) from None
        except (OSError, ValueError):
            raise MeterUnavailable(f"{self.folder / file} can't be read") from None


def _rapl_domains(powercap: Path) -> list[_Domain]:
    """Domains that don't overlap. `intel-rapl-mmio` repeats the package, so it is not listed."""
    try:
        domains = [
            _Domain((folder / "name").read_text().strip(), folder)
            for folder in sorted(powercap.glob("intel-rapl:*"))
        ]
    except OSError as error:
        raise MeterUnavailable(f"{error.filename} can't be read") from None
    # psys contains the packages, and a package contains core and uncore but not dram.
    platform = [domain for domain in domains if domain.name == "psys"][:1]
    return platform or [d for d in domains if d.name.startswith("package") or d.name == "dram"]


class Rapl:
    name = "rapl"
    # A counter must be read before it wraps twice: some do within five minutes at full load.
    sample_every_s = 60.0

    def __init__(self, domains: list[_Domain]) -> None:
        names = [domain.name for domain in domains]
        whole = "platform" if names == ["psys"] else "sockets"
        self.covers = f"whole {whole}: {', '.join(names)}"
        self._domains = domains
        self._ranges = [domain.microjoules("max_energy_range_uj") for domain in domains]
        self._last = [domain.microjoules() for domain in domains]

    def joules(self) -> float:
        before, self._last = self._last, [domain.microjoules() for domain in self._domains]
        steps = zip(before, self._last, self._ranges, strict=True)
        return sum(new - old + wrap * (new < old) for old, new, wrap in steps) / 1e6


class PiPowerChip:
    """It reports power, not energy, so readings are joined by straight lines."""

    name = "pi5_pmic"
    covers = "whole board, without USB devices such as the microphone"
    sample_every_s = 10.0

    def __init__(self) -> None:
        self._watts, self._read_at = self._read(), time.monotonic()

    def joules(self) -> float:
        try:
            watts, now = self._read(), time.monotonic()
        except OSError as error:
            raise MeterUnavailable(f"vcgencmd failed ({error})") from None
        joules = (watts + self._watts) / 2 * (now - self._read_at)
        self._watts, self._read_at = watts, now
        return joules

    @staticmethod
    def _read() -> float:
        readings = dict(re.findall(r"(\w+_[AV]) \w+\(\d+\)=(\d+\.\d+)", vcgencmd("pmic_read_adc")))
        rails = [name[:-2] for name in readings if name.endswith("_A")]
        if not rails or not all(f"{rail}_V" in readings for rail in rails):
            raise OSError("it listed no complete rails")
        return sum(float(readings[f"{rail}_A"]) * float(readings[f"{rail}_V"]) for rail in rails)
