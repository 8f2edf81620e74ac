"""Install, use, upgrade and roll back the amd64 package on Debian 12 and 13. Run as root.

usage: python -m benchmarks.debian.service PACKAGE.deb [--suites bookworm trixie] [--mirror URL]
Needs debootstrap and qemu-system-x86. The microphone is a loopback card that aplay talks into.
"""

import argparse
import json
import re
import shlex
import statistics
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.debian.machine import add_arguments, booted, prepare
from edge_daemon.demo.synthetic import synthetic_room

ROOM = "hushcount@lab"
APT = "apt-get install -qq --allow-downgrades -o Dpkg::Use-Pty=0"
# As Raspberry Pi OS is. The ear then gets its card in another way.
WITHOUT_LANDLOCK = "trixie"
DESCRIBE = "uname -r; python3 -V; systemctl --version | head -1; cat /sys/kernel/security/lsm"
TALKERS = (1, 3, 0)
SITE = "site: hq\nsampling: {interval_s: 8}\n"
ROOMS = 'room,host,microphone\nlab,gw,"hw:0,1"\nhall,gw,"hw:1,1"\n'
LOGINS = """\
per_listener_settings true
listener 1883 127.0.0.1
password_file /etc/mosquitto/passwords
acl_file /etc/mosquitto/acl
listener 1884 127.0.0.1
allow_anonymous true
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


def processes(shell, unit):
    """Each process's fields from /proc, by its name."""
    pids = f"$(cat /sys/fs/cgroup{unit_property(shell, unit, 'ControlGroup')}/cgroup.procs)"
    texts = shell(f"for pid in {pids}; do cat /proc/$pid/status /proc/$pid/smaps_rollup; done")
    fields = (
        dict(re.findall(r"(?m)^(\w+):\s+(\S+)", f"Name:{t}")) for t in texts.split("Name:")[1:]
    )
    return {process["Name"]: process for process in fields}


def install(shell):
    shell(f"{APT} ./this.deb")
    shell("hushcount init --site hq --room lab --microphone hw:0,1 --set sampling.interval_s=8")
    shell("test ! -e /etc/systemd/system/hushcount@.service")
    shell("! grep alsa /proc/devices")
    shell(f"systemctl enable --now {ROOM}")
    wait_until(shell, "mosquitto_sub -t hushcount/hq/lab/status -C 1 | grep no_microphone")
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
    shell(f"{APT} ./{package}.deb")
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


def become_a_gateway(shell):
    shell("hushcount provision rooms.csv --template site.yaml --out site")
    shell("install -o mosquitto -m 600 site/_broker/* /etc/mosquitto")
    shell("cp logins.conf /etc/mosquitto/conf.d; systemctl restart mosquitto")
    shell("cp -r site/gw/* /etc/hushcount; systemctl enable --now hushcount")
    play(shell, 3, card=1)
    counts = {room: heard(shell, room, port=1884) for room in ("lab", "hall")}
    assert [statistics.median(count) for count in counts.values()] == [1, 3], counts
    shell(f"! systemctl start {ROOM} && ! systemctl is-active {ROOM}")
    return f"each room once, with its own password: {counts}"


def run_the_hub(shell):
    shell("cp -r site/_hub /etc/hushcount/hub; systemctl enable --now hushcount-hub")
    fetch = "import urllib.request as r; print(r.urlopen('http://127.0.0.1:8080/api/rooms').read())"
    wait_until(shell, f"python3 -c {shlex.quote(fetch)} | grep -E 'talkers.: ?3'")
    return "its API gives the gateway's counts"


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
    shell("! systemctl list-units --plain --no-legend --state=active 'hushcount*' | grep .")
    shell("test ! -e /usr/lib/hushcount && test -e /etc/hushcount/secrets/lab/password")
    return "stopped and removed; configs and passwords stay"


STEPS = (
    install,
    count_from_a_late_card,
    inspect_the_ear,
    upgrade,
    kill,
    downgrade,
    become_a_gateway,
    run_the_hub,
    grant_the_meter,
    use_an_older_unit,
    purge,
)


def make_files(package, folder):
    """The package, a later release of it with another unit, talk to play, and a site."""
    (folder / "this.deb").write_bytes(package.read_bytes())
    subprocess.run(["dpkg-deb", "--raw-extract", package, tree := folder / "tree"], check=True)
    for name, line, addition in (
        ("DEBIAN/control", "Version", "+next"),
        ("usr/lib/systemd/system/hushcount@.service", "Description", ", next release"),
    ):
        text = (tree / name).read_text()
        (tree / name).write_text(re.sub(rf"(?m)^{line}.*", rf"\g<0>{addition}", text))
    subprocess.run(["dpkg-deb", "-Znone", "--build", tree, folder / "next.deb"], check=True)
    for talkers in TALKERS:
        room = synthetic_room(np.random.default_rng(talkers), talkers, 60)
        soundfile.write(folder / f"{talkers}.wav", np.tile(room, 30), 16_000)
    for name, text in (("site.yaml", SITE), ("rooms.csv", ROOMS), ("logins.conf", LOGINS)):
        (folder / name).write_text(text)
    return [path for path in folder.iterdir() if path.is_file()]


def main():
    parser = argparse.ArgumentParser()
    add_arguments(parser)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        files = make_files(arguments.package, Path(scratch))
        for suite in arguments.suites:
            landlock = suite != WITHOUT_LANDLOCK
            with booted(*prepare(suite, arguments), files, Path(scratch), landlock) as shell:
                print(suite, *shell(DESCRIBE).split())
                for step in STEPS:
                    try:
                        print(f"  {step.__name__}: {step(shell)}", flush=True)
                    except AssertionError:
                        print(shell("journalctl --no-pager -n 60 -u 'hushcount*'"))
                        raise


if __name__ == "__main__":
    main()
