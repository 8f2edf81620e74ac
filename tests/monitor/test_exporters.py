import gzip
import json
import re
import subprocess

import psutil
import pytest
import soundfile

from edge_daemon.host.footprint import ProcessUsage
from edge_daemon.messages.faults import advice
from edge_daemon.monitor.activity import Activity
from edge_daemon.monitor.log import BoundedFile
from edge_daemon.monitor.prometheus import Prometheus
from edge_daemon.monitor.recorder import ResourceRecorder, Shared, Subject
from tests.rig.broker import free_port
from tests.rig.parts import ROOT, need_modules, need_programs, room
from tests.rig.sensor import hushcount, scrape

LABELS = {"site": "hq", "room": 'a "b" \\ $c$', "release": "9.9", "model": "m-1", "model_kb": 500}
SUBJECT = Subject(LABELS, Activity())
SUBJECT.activity.faults = ("array_dead",)


@pytest.fixture
def record():
    measured = {
        "period_s": 60,
        "rss_avg_mb": 80,
        "rss_peak_mb": 85,
        "cpu_s": 0.12,
        "windows_counted": 3,
    }
    metered = {"energy_wh": 0.5, "power_w": 30, "meter_covers": "whole sockets: package-0"}
    return (
        ResourceRecorder(
            [SUBJECT], Shared(lambda: [ProcessUsage.own()], [SUBJECT.activity])
        ).records()[0]
        | measured
        | metered
    )


def test_every_field_is_documented(record):
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert [field for field in record if f"`{field}`" not in manual] == []


def test_the_log_file_stays_within_its_bound_and_keeps_the_newest(tmp_path, record):
    write = BoundedFile(path := tmp_path / "log", max_mb=0.01)
    for number in range(100):
        write(record | {"reconnects": number})
    assert 5000 < sum(file.stat().st_size for file in tmp_path.iterdir()) <= 0.01 * 2**20
    assert json.loads(path.read_text().splitlines()[-1])["reconnects"] == 99


def test_prometheus_passes_promtool_on_loopback(record):
    need_programs("promtool")
    exporter = Prometheus("127.0.0.1", port := free_port(), [SUBJECT])
    exporter(record)
    exporter(record | {"throttling": []})
    page = scrape(port)
    subprocess.run(["promtool", "check", "metrics"], input=page, text=True, check=True)
    assert r'hushcount_windows_counted_total{room="a \"b\" \\ $c$",site="hq"} 6' in page
    assert 'hushcount_build_info{model="m-1",release="9.9",' in page
    assert f'hushcount_fault{{advice="{advice("array_dead")}",code="array_dead",' in page
    rules = (ROOT / "config/alerts.yml").read_text()
    assert [name for name in re.findall(r"hushcount_\w+", rules) if f"\n{name}{{" not in page] == []


def test_the_alert_rules_fire_for_faults_alone():
    need_programs("promtool")
    subprocess.run(
        ["promtool", "test", "rules", ROOT / "tests/monitor/alerts_test.yml"], check=True
    )


def test_a_full_disk_does_not_stop_counting(broker, start_sensor, tmp_path):
    soundfile.write(path := tmp_path / "talk.wav", room(1, 30), 16_000)
    heard = broker.subscribe()
    monitor = {"interval_s": 1, "log_file": "/dev/full", "prometheus_port": (port := free_port())}
    sensor = start_sensor("--input", path, monitor=monitor)
    heard.wait_count("state", 3)
    assert sensor.log.count("No space left") == 1
    assert '{"record": "resources"' in sensor.log
    assert {c.laddr.ip for c in psutil.net_connections() if c.laddr and c.laddr.port == port} == {
        "127.0.0.1"
    }


@pytest.mark.parametrize(
    "as_saved",
    [
        lambda line: line,
        lambda line: f"-- Boot 1 --\r\nDec 31 12:01:00 pi hushcount[7]: {line}\r",
        lambda line: json.dumps({"MESSAGE": line, "_PID": "7"}),
        lambda line: line[:90] + "\0\0\0" + line,
    ],
    ids=["file", "journal", "journal json", "power cut"],
)
def test_report_reads_logs_as_they_come(tmp_path, record, as_saved):
    need_modules("matplotlib")
    line = json.dumps(record)
    busier = json.dumps(record | {"rss_avg_mb": 82, "rss_peak_mb": 90})
    (path := tmp_path / "log").write_text(f"{as_saved(line)}\n{as_saved(busier)}\n{line[:200]}")
    result = hushcount("report", path, cwd=tmp_path)
    assert result.returncode == 0
    table = " ".join(result.stdout.split())
    for row in (
        "Average RSS (MB) 81.0",
        "Peak RSS (MB) 90.0",
        "(Wh) 1 over 120 s",
        "0.20%",
        "6 counted",
    ):
        assert row in table
    assert "damaged" in result.stderr
    assert (tmp_path / "log.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("text", "message"),
    [("hello\n", "no resource records"), ('{"record": "resources", "version": 2}', "Upgrade")],
)
def test_report_names_a_log_it_cannot_use(tmp_path, text, message):
    (path := tmp_path / "log").write_text(text)
    result = hushcount("report", path)
    assert result.returncode == 1
    assert message in result.stderr


def test_report_counts_overlapping_logs_once_and_sets_releases_side_by_side(tmp_path, record):
    # As 0.2.0 wrote it.
    added = ("release", "model", "reason", "broker", "pss_mb", "shared_pss_mb", "shared_by_rooms")
    old = {key: value for key, value in record.items() if key not in added}
    times = [f"2026-12-31T12:0{minute}:00Z" for minute in range(4)]
    lines = [
        json.dumps(kind | {"time": t})
        for kind, t in zip((old, old, old, record), times, strict=True)
    ]
    (rotated := tmp_path / "log.2.gz").write_bytes(gzip.compress("\n".join(lines[:2]).encode()))
    (current := tmp_path / "log").write_text("\n".join(lines[1:]))
    (other := tmp_path / "log.3.xz").write_bytes(b"\xfd7zXZ")
    result = hushcount("report", current, rotated, other, "--plot", tmp_path / "plot.png")
    table = " ".join(result.stdout.split())
    assert "Release before 0.3.0 9.9 Model 500 kB m-1" in table
    assert "9 counted, 0 dropped 3 counted, 0 dropped" in table
    assert "log.3.xz holds no resource records" in result.stderr
