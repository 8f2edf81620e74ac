import re
import shutil
import subprocess
import sys
import venv
import zipfile

import pytest

from edge_daemon.bundled import UNITS
from edge_daemon.rollout.units import GATEWAY_RUNNING, unit_files
from tests.rig.parts import ROOT, need_programs

SYSTEMD = ROOT / "systemd"
each_unit = pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.name)


def values(path, key):
    return " ".join(re.findall(rf"^{key}=(.*)", path.read_text(), re.MULTILINE)).split()


def test_the_wheel_carries_the_model_config_units_and_clips_and_nothing_large(tmp_path):
    # Through the source archive, which must keep the linked files too.
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        units = [f"systemd/{unit.name}" for unit in UNITS]
        for name in ("models/counter.onnx", "config/hushcount.yaml", *units):
            bundled = wheel.read(f"edge_daemon/bundled/{name.partition('/')[2]}")
            assert bundled == (ROOT / name).read_bytes()
        assert sum(name.endswith(".ogg") for name in wheel.namelist()) == 3
        assert sum(name.endswith(".onnx") for name in wheel.namelist()) == 1
        large = [entry for entry in wheel.infolist() if entry.file_size > 1_000_000]
        # The corpus's list of sources is plain text, and packs to a tenth.
        assert [entry.filename for entry in large] == ["edge_daemon/lab/sources/manifest.tsv"]
        assert large[0].compress_size < 200_000


@each_unit
def test_a_unit_is_valid_and_well_sandboxed_even_with_its_power_meter(tmp_path, unit):
    need_programs("systemd-analyze")
    for file in unit_files(tmp_path, tmp_path):
        file.write()
    path = tmp_path / unit.name
    (drop_ins := tmp_path / f"{unit.name}.d").mkdir()
    shutil.copy(SYSTEMD / "power.conf", drop_ins)
    verify = subprocess.run(["systemd-analyze", "verify", path], capture_output=True, text=True)
    assert (verify.returncode, verify.stderr) == (0, "")
    security = subprocess.check_output(
        ["systemd-analyze", "security", "--offline=true", path], text=True
    )
    assert float(re.search(r"Overall exposure level .*: ([\d.]+)", security)[1]) <= 2.0


def test_both_units_have_the_same_sandbox():
    single, gateway = (unit.read_text().partition("Type=notify")[2] for unit in UNITS)
    assert "DynamicUser=yes" in single
    assert single == gateway


def test_both_units_keep_a_pause_in_one_folder():
    assert [values(unit, "StateDirectory") for unit in UNITS] == [["hushcount"]] * 2


@each_unit
def test_alsa_is_loaded_before_a_unit_lists_its_devices(unit):
    assert "modprobe@snd.service" in set(values(unit, "Wants")) & set(values(unit, "After"))


def test_a_rooms_own_unit_looks_for_the_folder_that_the_gateway_makes():
    single, gateway = UNITS
    assert values(gateway, "RuntimeDirectory") == [GATEWAY_RUNNING.name]
    assert values(single, "AssertPathExists") == [f"!{GATEWAY_RUNNING}"]


def test_the_service_may_reach_both_of_a_pis_firmware_devices():
    assert {"/dev/vcio", "/dev/vcio_gencmd"} < set(values(SYSTEMD / "power.conf", "DeviceAllow"))
    assert "video" in values(SYSTEMD / "power.conf", "SupplementaryGroups")


def test_the_rapl_rule_grants_reading_to_a_group_that_exists_and_that_the_service_has(tmp_path):
    need_programs("systemd-sysusers")
    (tmp_path / "etc").mkdir()
    subprocess.run(
        ["systemd-sysusers", "--root", tmp_path, SYSTEMD / "hushcount.sysusers"], check=True
    )
    rule = (SYSTEMD / "60-hushcount-power.rules").read_text()
    group = re.search(r"chgrp (\S+) /sys%p/energy_uj", rule)[1]
    assert f"\n{group}:" in "\n" + (tmp_path / "etc/group").read_text()
    assert group in values(SYSTEMD / "power.conf", "SupplementaryGroups")
    assert "chmod 0440 /sys%p/energy_uj" in rule


def test_installing_leaves_bytecode_without_running_any_library(tmp_path):
    venv.create(tmp_path, symlinks=True)
    (site,) = tmp_path.glob("lib/*/site-packages")
    for package in ("edge_daemon", "av", "cffi", "landlock", "numpy", "onnxruntime"):
        (site / package).mkdir()
        # As onnxruntime does in an emulated chroot.
        (site / package / "__init__.py").write_text("import os; os._exit(139)")
    subprocess.run(
        [tmp_path / "bin/python", "-I", ROOT / "packaging/debian/precompile"], check=True
    )
    assert len(list(site.glob("*/__pycache__/*.pyc"))) == 6


@pytest.mark.parametrize("topic", ["still clear", "direction", "pause button", "Typing"])
def test_the_occupants_notice_tells_of(topic):
    assert topic in (ROOT / "edge_daemon/hub/web/static/notice_text.js").read_text()
