"""Broadcasts over a cable between two network namespaces, which lead nowhere else."""

import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.rig.hub import write_hub_config
from tests.rig.parts import need_programs
from tests.rig.sensor import HUSHCOUNT
from tests.rig.waiting import wait_for

WHO_IS = """
import socket, sys
asker = socket.socket(type=socket.SOCK_DGRAM)
asker.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
asker.settimeout(30)
asker.bind(("192.0.2.2", 0))
asker.sendto(bytes.fromhex("810b000c 0120ffff00ff 1008"), (sys.argv[1], 47808))
answer, (address, _) = asker.recvfrom(1500)
print(address, answer.hex())
"""
I_AM_4001 = "1000c402000fa1"


@pytest.fixture
def cable():
    """The words that run a command at the hub's end, and at the BMS's."""
    need_programs("unshare", "nsenter", "ip")
    if subprocess.run(["unshare", "--map-root-user", "--net", "true"]).returncode:
        pytest.skip("needs network namespaces")

    def namespace(*unshare):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = stack.enter_context(subprocess.Popen([*unshare, "sh", "-c", "echo; cat"], **pipes))
        assert holder.stdout.readline()
        enter = ["nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"]
        return holder.pid, enter

    def ip(end, words):
        subprocess.run([*end, "ip", *words.split()], check=True)

    with ExitStack() as stack:
        _, near = namespace("unshare", "--map-root-user", "--net")
        far_pid, far = namespace(*near, "unshare", "--net")
        ip(near, f"link add name cable type veth peer name cable netns {far_pid}")
        ip(near, "link set lo up")
        for host, end in enumerate((near, far), 1):
            ip(end, f"address add 192.0.2.{host}/24 broadcast + dev cable")
            ip(end, "link set cable up")
        yield near, far


def test_a_bms_on_another_machine_finds_the_hub_by_either_broadcast(cable, tmp_path):
    near, far = cable
    config = write_hub_config(tmp_path, 1883, bacnet={"address": "192.0.2.1/24", "device_id": 4001})
    with (log := tmp_path / "log").open("w") as stderr:
        hub = subprocess.Popen([*near, *HUSHCOUNT, "hub", "--config", config], stderr=stderr)
    try:
        wait_for(lambda: "The page is at" in log.read_text() or hub.poll() is not None, 120)
        for broadcast in ("192.0.2.255", "255.255.255.255"):
            ask = [*far, sys.executable, "-c", WHO_IS, broadcast]
            address, answer = subprocess.check_output(ask, text=True).split()
            assert address == "192.0.2.1" and I_AM_4001 in answer
    finally:
        hub.terminate()
    assert hub.wait() == 0, log.read_text()
