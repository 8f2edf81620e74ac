"""On sysfs trees and tool output laid out as the kernel's and Raspberry Pi's docs describe."""

import os
from pathlib import Path

import pytest

from edge_daemon.host.clock import SimulatedClock
from edge_daemon.host.footprint import ProcessUsage
from edge_daemon.host.stopwatch import EAR_STAGES
from edge_daemon.monitor import power
from edge_daemon.monitor.activity import Activity
from edge_daemon.monitor.power import find_meter
from edge_daemon.monitor.recorder import ResourceRecorder, Shared, Subject
from edge_daemon.monitor.thermal import Throttling, temperature_c

RANGE_UJ = 262_143_328_850
XEON = {
    "intel-rapl:0": "package-0",
    "intel-rapl:0:0": "core",
    "intel-rapl:0:1": "dram",
    "intel-rapl:1": "package-1",
    "intel-rapl:1:0": "uncore",
    "intel-rapl-mmio:0": "package-0",
}


def recorder_for(activity, powercap):
    shared = Shared(lambda: [ProcessUsage.own()], [activity])
    return ResourceRecorder([Subject({"room": "lab"}, activity)], shared, powercap)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{text}\n")


def set_rapl(root, domains, microjoules):
    for folder, name in domains.items():
        for file, text in (
            ("name", name),
            ("energy_uj", microjoules),
            ("max_energy_range_uj", RANGE_UJ),
        ):
            write(root / folder / file, text)


@pytest.fixture
def vcgencmd(tmp_path, monkeypatch):
    def answer(script):
        write(program := tmp_path / "bin/vcgencmd", f"#!/bin/sh\n{script}")
        program.chmod(0o755)

    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    return answer


@pytest.mark.parametrize(
    ("domains", "joules", "covers"),
    [
        (XEON, 15, "whole sockets: package-0, dram, package-1"),
        (XEON | {"intel-rapl:2": "psys"}, 5, "whole platform: psys"),
    ],
)
def test_rapl_survives_a_wrap_and_counts_no_domain_twice(tmp_path, domains, joules, covers):
    set_rapl(tmp_path, domains, RANGE_UJ - 2_000_000)
    meter = find_meter(tmp_path)
    set_rapl(tmp_path, domains, 3_000_000)
    assert (meter.joules(), meter.joules(), meter.covers) == (joules, 0, covers)


def test_a_record_says_what_its_meter_covers(tmp_path):
    set_rapl(tmp_path, {"intel-rapl:0": "package-0"}, 0)
    recorder = recorder_for(Activity(), tmp_path)
    set_rapl(tmp_path, {"intel-rapl:0": "package-0"}, 7_200_000_000)
    record = recorder.records()[0]
    assert (record["energy_wh"], record["meter"], record["room"]) == (2, "rapl", "lab")
    assert record["meter_covers"] == "whole sockets: package-0"
    assert record["host"]


def test_without_a_meter_energy_is_null_with_the_reason(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    record = recorder_for(Activity(), tmp_path).records()[0]
    assert record["energy_wh"] is record["power_w"] is record["meter"] is None
    assert "neither RAPL nor" in record["no_energy_reason"]


def test_a_meter_that_fails_gives_null_and_is_found_again(tmp_path, monkeypatch):
    set_rapl(tmp_path, XEON, 0)
    recorder, read_text = recorder_for(Activity(), tmp_path), Path.read_text

    def denied(path):
        if path.name == "energy_uj":
            raise PermissionError
        return read_text(path)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_text", denied)
        record = recorder.records()[0]
    assert record["energy_wh"] is None
    assert "root-only" in record["no_energy_reason"]
    assert [recorder.records()[0]["energy_wh"] for _ in range(2)] == [None, 0]


def test_the_pi_5_rails_are_paired_and_summed(tmp_path, vcgencmd, monkeypatch):
    def rails(core_amps):
        vcgencmd(f"""cat <<END
   3V3_SYS_A current(1)=0.10000000A
  VDD_CORE_A current(7)={core_amps:.8f}A
   3V3_SYS_V volt(9)=3.30000000V
  VDD_CORE_V volt(15)=0.80000000V
     EXT5V_V volt(24)=5.10000000V
END""")

    monkeypatch.setattr(power, "time", type("Time", (), {"monotonic": iter([0, 10]).__next__}))
    rails(1)
    meter = find_meter(tmp_path)
    rails(3)
    assert meter.joules() == pytest.approx(10 * (0.33 + 1.6))
    assert "without USB" in meter.covers


def test_an_older_pi_has_no_meter_but_shows_undervoltage(tmp_path, vcgencmd):
    vcgencmd('[ "$1" = get_throttled ] && echo throttled=0x50005 || echo error=1')
    with pytest.raises(power.MeterUnavailable, match="only a Pi 5"):
        find_meter(tmp_path)
    assert Throttling(tmp_path).read() == ["undervoltage", "throttled"]


def test_x86_throttling_and_the_hottest_zone(tmp_path):
    write(events := tmp_path / "devices/system/cpu/cpu0/thermal_throttle/core_throttle_count", 7)
    throttling = Throttling(tmp_path)
    write(events, 8)
    assert [throttling.read(), throttling.read()] == [["throttled"], []]
    assert temperature_c(tmp_path) is None
    for zone, text in enumerate((41_000, 63_500, "broken")):
        write(tmp_path / f"class/thermal/thermal_zone{zone}/temp", text)
    assert temperature_c(tmp_path) == 63.5


def test_an_amd_processors_temperature_comes_from_hwmon(tmp_path):
    for number, (name, millidegrees) in enumerate((("nvme", 90_000), ("k10temp", 55_250))):
        write(tmp_path / f"class/hwmon/hwmon{number}/name", name)
        write(tmp_path / f"class/hwmon/hwmon{number}/temp1_input", millidegrees)
    assert temperature_c(tmp_path) == 55.25


def test_windows_counted_while_a_meter_is_read_are_not_lost(tmp_path, monkeypatch):
    def slow_firmware(_):
        activity.windows_counted += 1
        raise OSError

    activity = Activity()
    recorder = recorder_for(activity, tmp_path)
    monkeypatch.setattr(power, "vcgencmd", slow_firmware)
    recorded = sum(recorder.records()[0]["windows_counted"] for _ in range(3))
    monkeypatch.undo()
    assert recorded + recorder.records()[0]["windows_counted"] == activity.windows_counted == 3


class Ear:
    def __init__(self, cpu_s=0, mb=1):
        self.mb, self.pss_reads = mb, 0
        self.cpu_s = lambda: cpu_s
        self.rss_mb = self.peak_rss_mb = lambda: self.mb

    def pss_mb(self):
        self.pss_reads += 1
        return self.mb


def test_pss_is_read_again_when_memory_changes_or_ten_minutes_pass(tmp_path):
    clock, activity, sensor, ear = SimulatedClock(0), Activity(), Ear(mb=20), Ear(mb=10)
    subjects, shared = [Subject({}, activity)], Shared(lambda: [sensor], [activity])
    recorder = ResourceRecorder(subjects, shared, tmp_path, clock)

    def a_minute_later():
        clock.sleep(60)
        return recorder.records()[0]["pss_mb"], sensor.pss_reads

    activity.follow(ear)
    assert [a_minute_later() for _ in range(2)] == [(30, 1), (30, 1)]
    ear.mb += 1
    assert a_minute_later() == (31, 2)
    activity.follow(None)
    assert [a_minute_later() for _ in range(7)] == [(20, 3)] * 6 + [(20, 4)]


def test_no_figure_holds_the_time_that_an_ear_takes_to_decide(tmp_path):
    recorder = recorder_for(activity := Activity(), tmp_path)
    activity.follow(Ear(cpu_s=700))
    activity.heard([{"network": 100, "decide": 600}.get(stage, 0) for stage in EAR_STAGES])
    record = recorder.records()[0]
    assert sum(record["stage_cpu_ms"].values()) == 100_000
    assert 100 <= record["cpu_s"] < 600


@pytest.mark.parametrize("stage", ["track", "publish"])
def test_no_figure_holds_the_time_to_track_a_room_or_to_word_its_state(tmp_path, stage):
    recorder = recorder_for(activity := Activity(), tmp_path)
    with activity.stopwatch.stage(stage):
        sum(range(20_000_000))
    record = recorder.records()[0]
    assert not any(record["stage_cpu_ms"].values())
    assert record["cpu_s"] < activity.stopwatch.cpu_s[stage] / 2
