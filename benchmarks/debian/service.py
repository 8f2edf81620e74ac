"""Install, use, upgrade and roll back the amd64 package on Debian 12 and 13. Run as root.

usage: python -m benchmarks.debian.service PACKAGE.deb [--suites bookworm trixie] [--mirror URL]
Needs debootstrap and qemu-system-x86. The microphone is a loopback card that aplay talks into.
"""

import argparse
import json
import re
import shlex
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.debian.machine import add_arguments, booted, prepare
from edge_daemon.config.gateway import MAX_ROOMS
from edge_daemon.demo.synthetic import synthetic_room

ROOM = "hushcount@lab"
# As Raspberry Pi OS is. The ear then gets its card in another way.
WITHOUT_LANDLOCK = "trixie"
DESCRIBE = "uname -r; python3 -V; systemctl --version | head -1; cat /sys/kernel/security/lsm"
TALKERS = (1, 3, 0)
SITE = "site: hq\nsampling: {interval_s: 8}\ninputs: {pause: {topic: 'buttons/{room}'}}\n"
ROOMS = 'room,host,microphone\nlab,gw,"hw:0,1"\nhall,gw,"hw:1,1"\n'
LOGINS = """\
per_listener_settings true
listener 1883 127.0.0.1
password_file /etc/mosquitto/passwords
acl_file /etc/mosquitto/acl
listener 1884 127.0.0.1
allow_anonymous true
"""
# A room that has every connection, and so needs the most files. The shell gives it its number.
SPARE_ROOM = """\
site: hq
room: spare$n
microphone: {device: absent$n}
sampling: {interval_s: 300}
mqtt: {port: 1884}
outputs: {plain: true, sparkplug: true}
"""
# Runs in the hub's sandbox. The name and the server are the machine's own.
REACH_OUT = """\
import importlib, pkgutil, urllib.request
import edge_daemon.hub, requests
for module in pkgutil.walk_packages(edge_daemon.hub.__path__, "edge_daemon.hub."):
    importlib.import_module(module.name)
requests.get("https://outside.test").raise_for_status()
print("outside.test answered", urllib.request.urlopen("https://outside.test").status)
"""


def unit_property(shell, unit, name):
    return shell(f"systemctl show --value -p {name} {unit}")


def wait_until(shell, condition):
    shell(f"timeout 240 sh -c {shlex.quote(f'until {condition}; do sleep 2; done')}")


def messages(shell, topic, count, port=1883):
    lines = shell(f"mosquitto_sub -p {port} -t hushcount/hq/{topic} -C {count} -W 240")
    return [json.loads(line) for line in lines.splitlines()]


def play(shell, talkers, card=0):
    shell(f"systemctl stop talk{card}", check=False)
    shell(
        f"systemd-run --collect -u talk{card} aplay -B 2000000 -D hw:{card},0 /root/{talkers}.wav"
    )


def heard(shell, room="lab", windows=5, port=1883):
    """The first window is left out: it may have begun before the talk changed."""
    return [state["talkers"] for state in messages(shell, f"{room}/state", windows + 1, port)[1:]]


def wait_for_reason(shell, reason, port=1883):
    wait_until(shell, f"mosquitto_sub -p {port} -t hushcount/hq/lab/status -C 1 | grep {reason}")


def check_paused(shell, port=1883):
    """It says so, and counts nothing for over two intervals."""
    wait_for_reason(shell, "paused", port)
    assert shell(f"mosquitto_sub -p {port} -t hushcount/hq/lab/state -W 20", False) == "Timed out"


def processes(shell, unit):
    """Each process's fields from /proc, by its name."""
    pids = f"$(cat /sys/fs/cgroup{unit_property(shell, unit, 'ControlGroup')}/cgroup.procs)"
    texts = shell(f"for pid in {pids}; do cat /proc/$pid/status /proc/$pid/smaps_rollup; done")
    fields = (
        dict(re.findall(r"(?m)^(\w+):\s+(\S+)", f"Name:{t}")) for t in texts.split("Name:")[1:]
    )
    return {process["Name"]: process for process in fields}


def install_package(shell, name):
    """The libraries' bytecode comes ready made, since compiling it under emulation is so slow."""
    shell(f"dpkg --unpack {name}.deb && tar -xf bytecode.tar -C / && dpkg --configure hushcount")
    shell("ls /usr/lib/hushcount/lib/*/site-packages/edge_daemon/sensor/__pycache__/*.pyc")


def install(shell):
    install_package(shell, "this")
    settings = "--set sampling.interval_s=8 --set inputs.pause.topic=buttons/lab"
    shell(f"hushcount init --site hq --room lab --microphone hw:0,1 {settings}")
    shell("test ! -e /etc/systemd/system/hushcount@.service")
    shell("! grep alsa /proc/devices")
    shell(f"systemctl enable --now {ROOM}")
    wait_for_reason(shell, "no_microphone")
    return "the service waits for a microphone"


def count_from_a_late_card(shell):
    shell("modprobe snd-aloop enable=1,1 pcm_substreams=1,1; udevadm settle")
    counts = {}
    for talkers in TALKERS:
        play(shell, talkers)
        counts[talkers] = heard(shell, windows=9)
        assert statistics.median(counts[talkers]) == talkers, counts
    play(shell, 1)
    return f"talkers played and counted: {counts}"


def inspect_the_ear(shell):
    wait_until(shell, "ls -l /proc/$(pgrep hushcount-ear)/fd | grep /dev/snd/pcm")
    everyone = processes(shell, ROOM)
    ear = everyone["hushcount-ear"]
    (sensor,) = (process for process in everyone.values() if process["PPid"] == "1")
    assert sensor["Uid"] != "0"
    assert int(ear["Seccomp_filters"]) > int(sensor["Seccomp_filters"])
    shell(f"grep -E 'Max file size +0 +0' /proc/{ear['Pid']}/limits")
    shell(f"! ls -l /proc/{ear['Pid']}/fd | grep socket")
    shell(f"! grep portaudio /proc/{sensor['Pid']}/maps")
    pss_mb = {name: round(int(process["Pss"]) / 1024, 1) for name, process in everyone.items()}
    return f"sealed; PSS: {pss_mb}, {sum(pss_mb.values()):.1f} MB in all"


def change_release(shell, package):
    config, pid = shell("cat /etc/hushcount/lab.yaml"), unit_property(shell, ROOM, "MainPID")
    install_package(shell, package)
    assert ("next release" in unit_property(shell, ROOM, "Description")) == (package == "next")
    assert unit_property(shell, ROOM, "MainPID") not in (pid, "0")
    assert shell("cat /etc/hushcount/lab.yaml") == config
    play(shell, 1)  # installing can outlast the recording
    assert statistics.median(heard(shell)) == 1
    return "the unit is refreshed, the config kept, and the room restarted and counting"


def upgrade(shell):
    return change_release(shell, "next")


def kill(shell):
    before = [process["Pid"] for process in processes(shell, ROOM).values()]
    shell(f"kill -9 {unit_property(shell, ROOM, 'MainPID')}")
    wait_until(shell, f"systemctl show -p NRestarts {ROOM} | grep =1 && systemctl is-active {ROOM}")
    assert statistics.median(heard(shell)) == 1
    shell(f"! ps -p {','.join(before)}")
    return "back after kill -9, with no process left over"


def downgrade(shell):
    return change_release(shell, "this")


def pause(shell):
    shell("mosquitto_pub -t buttons/lab -m single")
    wait_for_reason(shell, "paused")
    shell(f"systemctl stop {ROOM}")
    wait_for_reason(shell, "stopped")
    shell(f"systemctl start {ROOM}")
    check_paused(shell)
    return "still paused after a restart"


def become_a_gateway(shell):
    shell("hushcount provision rooms.csv --template site.yaml --out site")
    shell("install -o mosquitto -m 600 site/_broker/* /etc/mosquitto")
    shell("cp logins.conf /etc/mosquitto/conf.d; systemctl restart mosquitto")
    shell("cp -r site/gw/* /etc/hushcount; systemctl enable --now hushcount")
    play(shell, 1)
    play(shell, 3, card=1)
    check_paused(shell, port=1884)
    shell("mosquitto_pub -p 1884 -t buttons/lab -m off_press")
    counts = {room: heard(shell, room, port=1884) for room in ("lab", "hall")}
    assert [statistics.median(count) for count in counts.values()] == [1, 3], counts
    shell(f"! systemctl start {ROOM} && ! systemctl is-active {ROOM}")
    return f"the pause came along; then each room once, with its own password: {counts}"


def run_the_hub(shell):
    shell("cp -r site/_hub /etc/hushcount/hub; systemctl enable --now hushcount-hub")
    fetch = "import urllib.request as r; print(r.urlopen('http://127.0.0.1:8080/api/rooms').read())"
    wait_until(shell, f"python3 -c {shlex.quote(fetch)} | grep -E 'talkers.: ?3'")
    return "its API gives the gateway's counts"


def hand_the_hub_a_secret(shell):
    shell("umask 077; echo fresh >/etc/hushcount/hub/secrets/new")
    pid = "$(systemctl show --value -p MainPID hushcount-hub)"
    copy = f"/proc/{pid}/root/run/credentials/hushcount-hub.service/secret_new"
    wait_until(shell, f"grep fresh {copy} && systemctl is-active hushcount-hub")
    return "the hub restarted by itself, and has it"


def reach_out_from_the_hub(shell):
    certificate = "/usr/local/share/ca-certificates/outside.crt"
    shell(
        "openssl req -x509 -newkey ed25519 -nodes -keyout outside.key -subj /CN=outside.test "
        f"-addext subjectAltName=DNS:outside.test -out {certificate} && update-ca-certificates"
    )
    shell(f"systemd-run openssl s_server -www -port 443 -cert {certificate} -key /root/outside.key")
    shell("dnsmasq --no-resolv --address=/outside.test/127.0.0.1")
    shell("echo nameserver 127.0.0.1 >/etc/resolv.conf; install -m 644 reach_out.py /opt")
    drop_ins = "/run/systemd/system/hushcount-hub.service.d"
    probe = "[Service]\\nExecStartPre=/usr/lib/hushcount/bin/python3 /opt/reach_out.py\\n"
    shell(f"mkdir {drop_ins}; printf '{probe}' >{drop_ins}/probe.conf")
    shell("systemctl daemon-reload; systemctl restart hushcount-hub")
    wait_until(shell, "journalctl -u hushcount-hub | grep 'outside.test answered 200'")
    shell(f"rm -r {drop_ins}; systemctl daemon-reload")
    return "its sandbox loads every module of the hub, and allows DNS and HTTPS"


def grant_the_meter(shell):
    """qemu has no RAPL, so the rule is pointed at a root-only file of another device."""
    stand_in = "s/powercap/mem/; s/intel-rapl:\\*/null/; s/energy_uj/uevent/g"
    rule = "/usr/lib/udev/rules.d/60-hushcount-power.rules"
    shell(f"sed '{stand_in}' {rule} >/etc/udev/rules.d/a.rules")
    shell("udevadm control --reload; udevadm trigger --settle --subsystem-match=mem")
    assert shell("stat -c %G:%a /sys/class/mem/null/uevent") == "hushcount-power:440"
    group = shell("getent group hushcount-power | cut -d: -f3")
    shell(f"grep -w Groups:.*{group} /proc/{unit_property(shell, 'hushcount', 'MainPID')}/status")
    return "the udev rule works on a stand-in, and the service is in its group"


def fill_the_gateway(shell):
    spares = MAX_ROOMS - 2
    shell(f'for n in $(seq {spares}); do echo "{SPARE_ROOM}" >/etc/hushcount/spare$n.yaml; done')
    shell("systemctl restart hushcount")
    statuses = f"mosquitto_sub -p 1884 -t hushcount/hq/+/status -C {MAX_ROOMS} -W 20"
    wait_until(shell, f"{statuses} | grep -cE 'no_microphone|listening' | grep -x {MAX_ROOMS}")
    assert unit_property(shell, "hushcount", "NRestarts") == "0"
    pid = unit_property(shell, "hushcount", "MainPID")
    files, limit = shell(f"ls /proc/{pid}/fd | wc -l; prlimit -n -p {pid} -o SOFT --noh").split()
    return f"{MAX_ROOMS} rooms run, with {files} open files of the {limit} allowed"


def use_an_older_unit(shell):
    """As 0.2.0's did, it allows neither seccomp nor Landlock by name."""
    older = "/etc/systemd/system/hushcount@.service"
    shell(f"grep -v Filter=seccomp /usr/lib/systemd/system/hushcount@.service >{older}")
    shell("systemctl daemon-reload; systemctl disable --now hushcount")
    play(shell, 1)
    # It may refuse before systemd counts it as started.
    shell(f"systemctl start --no-block {ROOM}")
    # From version 254, systemd allows both calls without being asked.
    refused = int(shell("systemctl --version").split()[1]) < 254
    if refused:
        wait_until(shell, f"journalctl -u {ROOM} | grep -q 'init --room ROOM --force'")
    else:
        assert statistics.median(heard(shell, port=1884)) == 1
    shell(f"rm {older}; systemctl reenable {ROOM} && systemctl restart {ROOM}")
    assert unit_property(shell, ROOM, "FragmentPath") != older
    return "refuses, and says how to refresh it" if refused else "counts under it"


def purge(shell):
    shell("apt-get purge -qq hushcount")
    shell("! pgrep -f '[h]ushcount (run|hub)'")
    shell("! systemctl list-units --plain --no-legend --state=active,failed 'hushcount*' | grep .")
    shell("! find /etc/systemd /usr -name '*hushcount*' | grep .")
    shell("ls /etc/hushcount/secrets/lab/password /var/lib/hushcount-hub/history.sqlite")
    return "stopped and removed; configs, passwords and the history stay"


STEPS = (
    install,
    count_from_a_late_card,
    inspect_the_ear,
    upgrade,
    kill,
    downgrade,
    pause,
    become_a_gateway,
    run_the_hub,
    hand_the_hub_a_secret,
    reach_out_from_the_hub,
    grant_the_meter,
    fill_the_gateway,
    use_an_older_unit,
    purge,
)


def install_in_a_chroot(package, root, scratch, bytecode):
    """As an image builder does. Keeps the bytecode that this leaves for the libraries."""
    subprocess.run(["cp", "-a", root, image := scratch / "image"], check=True)
    shutil.copy(package, image / "this.deb")
    script = """
        apt-get install -qq -o Dpkg::Use-Pty=0 /this.deb >&2
        find usr/lib/hushcount -name __pycache__ ! -path '*/edge_daemon/*' | tar -c -T -
    """
    with bytecode.open("wb") as archive:
        subprocess.run(["chroot", image, "sh", "-ec", script], stdout=archive, check=True)
    shutil.rmtree(image)


def make_files(package, scratch):
    """The package, a later release of it with another unit, talk to play, and a site."""
    (folder := scratch / "files").mkdir()
    subprocess.run(["dpkg-deb", "--raw-extract", package, tree := scratch / "tree"], check=True)
    # Uncompressed, which spares the emulator minutes.
    pack = ["dpkg-deb", "-Znone", "--build", tree]
    subprocess.run([*pack, folder / "this.deb"], check=True)
    for name, line, addition in (
        ("DEBIAN/control", "Version", "+next"),
        ("usr/lib/systemd/system/hushcount@.service", "Description", ", next release"),
    ):
        text = (tree / name).read_text()
        (tree / name).write_text(re.sub(rf"(?m)^{line}.*", rf"\g<0>{addition}", text))
    subprocess.run([*pack, folder / "next.deb"], check=True)
    for talkers in TALKERS:
        room = synthetic_room(np.random.default_rng(talkers), talkers, 60)
        soundfile.write(folder / f"{talkers}.wav", np.tile(room, 30), 16_000)
    for name, text in (
        ("site.yaml", SITE),
        ("rooms.csv", ROOMS),
        ("logins.conf", LOGINS),
        ("reach_out.py", REACH_OUT),
    ):
        (folder / name).write_text(text)
    return folder


def run_steps(shell):
    for step in STEPS:
        began = time.monotonic()
        try:
            result = step(shell)
        except AssertionError:
            print(shell("journalctl --no-pager -n 60 -u 'hushcount*'"))
            raise
        print(f"  {step.__name__} ({time.monotonic() - began:.0f} s): {result}", flush=True)


def main():
    parser = argparse.ArgumentParser()
    add_arguments(parser)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        files = make_files(arguments.package, scratch := Path(name))
        for suite in arguments.suites:
            root, disk = prepare(suite, arguments)
            install_in_a_chroot(arguments.package, root, scratch, files / "bytecode.tar")
            with booted(root, disk, files, scratch, suite != WITHOUT_LANDLOCK) as shell:
                print(suite, *shell(DESCRIBE).split(), flush=True)
                run_steps(shell)


if __name__ == "__main__":
    main()
