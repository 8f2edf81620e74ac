"""The device as npm's @bacnet-js/client sees it, which shares no code with BACpypes3."""

import csv
import io
import json
import queue
import socket
import subprocess
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from edge_daemon.config.hub import BacnetSettings
from edge_daemon.errors import HushcountError
from edge_daemon.host.clock import SimulatedClock
from edge_daemon.hub.bacnet.device import Bacnet
from edge_daemon.messages.state import Basis
from edge_daemon.messages.status import Availability, Heartbeat, Status
from tests.rig.broker import free_port
from tests.rig.hub import greeting, publish, state, topic, write_hub_config
from tests.rig.parts import NOON, need_programs
from tests.rig.waiting import wait_for

CLIENT = Path(__file__).parents[1] / "bacnet_client"
TYPES = {"analog-input": 0, "binary-input": 3}
DEVICE = {"type": 8, "instance": 4001}
OBJECT_LIST, OBJECT_NAME, OUT_OF_SERVICE, PRESENT_VALUE = 76, 77, 81, 85
RELIABILITY, STATUS_FLAGS = 103, 111
SERVICES_SUPPORTED, ACTIVE_COV_SUBSCRIPTIONS, DATABASE_REVISION = 97, 152, 155
ALL = 8
FAULT = 0b10
FIELDS = "participants", "participants_low", "participants_high", "talkers", "occupied"


class Bms:
    def __init__(self):
        self.device_port = free_port()
        self.settings = {"address": "127.0.0.1/32", "device_id": 4001, "port": self.device_port}
        self.found, self.notices, self._answers = [], [], queue.Queue()
        command = ["node", CLIENT / "client.js", str(free_port()), f"127.0.0.1:{self.device_port}"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        threading.Thread(target=self._listen, daemon=True).start()

    def call(self, *words):
        self.process.stdin.write(json.dumps(words).encode() + b"\n")
        self.process.stdin.flush()
        return self._answers.get(timeout=60)

    def read(self, point, what=PRESENT_VALUE, **options):
        answer = self.call("readProperty", point, what, options)
        return answer.get("error") or [value["value"] for value in answer["values"]]

    def told(self, point):
        """Each notice's value, and whether it carried a fault."""
        return [
            (values[PRESENT_VALUE], bool(values[STATUS_FLAGS]["value"][0] & FAULT))
            for notice in list(self.notices)
            if notice["monitoredObjectId"] == point
            for values in [{v["property"]["id"]: v["value"][0]["value"] for v in notice["values"]}]
        ]

    def _listen(self):
        for message in map(json.loads, self.process.stdout):
            if "answer" in message:
                self._answers.put(message["answer"])
            elif "found" in message:
                self.found.append(message["found"])
            else:
                self.notices.append(message["notice"])


@pytest.fixture
def bms():
    need_programs("node")
    if not (CLIENT / "node_modules").exists():
        pytest.skip(f"needs `npm install --prefix {CLIENT} --no-package-lock`")
    yield (client := Bms())
    client.process.kill()
    client.process.wait()


@pytest.fixture
def site(broker, tmp_path, bms, start_hub):
    """Starts a hub on these rooms, and gives it, its clock and a client to publish with."""

    def start(rooms):
        config = write_hub_config(tmp_path, broker.port, rooms, bacnet=bms.settings)
        hub = start_hub(config, clock := SimulatedClock(NOON))
        hub.wait_subscribed(client := broker.subscribe("unused").client)
        return hub, clock, client

    return start


def points(hub):
    """From the integrator's list, by object name."""
    return {
        row["object_name"]: {"type": TYPES[row["object_type"]], "instance": int(row["instance"])}
        for row in csv.DictReader(io.StringIO(hub.fetch("points.csv").decode("utf-8-sig")))
    }


def test_a_bms_finds_the_device_reads_its_points_and_cannot_write(site, bms):
    hub, _, client = site("room,capacity\nlab,8\nbüro,")
    bms.call("whoIs")
    assert wait_for(lambda: bms.found) == [4001]
    listed = points(hub)
    objects = bms.read(DEVICE, OBJECT_LIST)
    assert objects[2:] == list(listed.values()) and len(listed) == 12
    assert bms.read(DEVICE, OBJECT_LIST, arrayIndex=0) == [14]
    assert bms.read(DEVICE, OBJECT_LIST, arrayIndex=14) == objects[-1:]
    assert [bms.read(point, OBJECT_NAME)[0] for point in listed.values()] == list(listed)

    def lab(what=PRESENT_VALUE):
        return [bms.read(listed[f"lab/{field}"], what)[0] for field in FIELDS]

    assert lab() == [8, 8, 8, 8, 1] and all(lab(RELIABILITY))  # never seen: full, and in fault
    publish(client, "lab", *greeting(), state(4, NOON))
    wait_for(lambda: lab() == [4, 3, 5, 2, 1])
    assert not any(lab(RELIABILITY))
    publish(client, "lab", state(9, NOON, high=None))
    wait_for(lambda: lab() == [9, 8, 10, 2, 1])
    publish(client, "lab", state(None, NOON))
    wait_for(lambda: list(map(bool, lab(RELIABILITY))) == [True, True, True, False, True])
    publish(client, "lab", state(0, NOON))
    wait_for(lambda: lab() == [0, 0, 0, 0, 0])

    count, real = listed["lab/participants"], [{"type": 4, "value": 7}]
    for point, what, value in (
        (count, PRESENT_VALUE, real),
        (count, OUT_OF_SERVICE, [{"type": 1, "value": True}]),
        (DEVICE, OBJECT_NAME, [{"type": 7, "value": "mine"}]),
    ):
        refusal = bms.call("writeProperty", point, what, value, {})
        assert "Class:2 - Code:40" in refusal["error"]  # property, write-access-denied
    several = [{"objectId": count, "values": [{"property": {"id": PRESENT_VALUE}, "value": real}]}]
    assert "Reason:9" in bms.call("writePropertyMultiple", several)["error"]
    everything = bms.call("readPropertyMultiple", [{"objectId": count, "properties": [{"id": 8}]}])
    read = {found["id"]: found["value"] for found in everything["values"][0]["values"]}
    assert read[PRESENT_VALUE][0]["value"] == 0


def test_a_bms_is_told_how_many_to_ventilate_for_by_any_release_and_in_any_health(site, bms):
    hub, clock, client = site("room,capacity\nlab,4")
    air, talkers = (points(hub)[f"lab/{field}"] for field in ("ventilate_for", "talkers"))
    assert air == {"type": 0, "instance": 14}

    def after(*messages, people, fault=False):
        publish(client, "lab", *messages)
        wait_for(lambda: (bms.read(air), bool(*bms.read(air, RELIABILITY))) == ([people], fault))

    after(people=4, fault=True)
    after(*greeting(), state(2, NOON), people=3)  # as 0.3.0 sends it
    after(replace(state(2, NOON, None, basis=Basis.VOICES), ventilate_for=10), people=4)
    for reason in ("quiet_hours", "paused"):
        after(*greeting(), state(0, NOON), people=0)
        after(*greeting(reason=reason), Heartbeat(NOON), people=4, fault=True)
    unheard = replace(state(0, NOON), talkers=None, motion=False, ventilate_for=0)
    after(*greeting(reason="motion_only"), unheard, people=0)
    assert bms.read(talkers, RELIABILITY) != [0]
    clock.sleep(71)
    after(people=4, fault=True)


@pytest.mark.parametrize("confirmed", [False, True])
def test_a_bms_is_told_when_a_count_changes_and_when_a_sensor_dies(site, bms, confirmed):
    hub, clock, client = site("room,capacity\nlab,8")
    count, occupied = (points(hub)[f"lab/{field}"] for field in ("participants", "occupied"))
    publish(client, "lab", *greeting(), state(2, NOON))
    wait_for(lambda: bms.read(count) == [2])
    for number, point in enumerate((count, occupied)):
        assert bms.call("subscribeCov", point, number, False, confirmed, 600) is None
    steps = [
        lambda: None,
        lambda: publish(client, "lab", state(3, NOON)),
        lambda: publish(client, "lab", Availability(False)),  # its will
        lambda: publish(client, "lab", *greeting(), state(8, NOON)),
        lambda: clock.sleep(71),  # no will: it just falls silent
    ]
    expected = [(2, False), (3, False), (8, True), (8, False), (8, True)]
    for done, step in enumerate(steps, 1):
        step()
        wait_for(lambda: bms.told(count) == expected[:done])  # noqa: B023
    wait_for(lambda: bms.told(occupied) == [(1, False), (1, True), (1, False), (1, True)])


def test_losing_the_broker_faults_hundreds_of_confirmed_subscriptions(site, bms, broker):
    rooms = [f"r{number}" for number in range(45)]
    hub, _, client = site("\n".join(["room", *rooms]))
    listed = list(points(hub).values())
    for room in rooms:
        publish(client, room, state(0, NOON))
    wait_for(lambda: bms.read(listed[-1]) == [0])
    for point in listed:
        bms.call("subscribeCov", point, 1, False, True, 0)
    wait_for(lambda: len(bms.notices) == 270)
    broker.stop()
    wait_for(lambda: len(bms.notices) == 540)
    assert all(bms.told(point)[-1][1] for point in listed)


def test_object_numbers_last_through_restarts_and_as_rooms_come_and_go(site, bms):
    hub, _, client = site("room\nb\nc")
    publish(client, "unlisted", state(2, NOON))
    hub.catch_up(client)
    hub.hub.recorder.write()
    first = points(hub)
    wait_for(lambda: bms.read(first["unlisted/participants"]) == [2])
    client.publish(topic("unlisted", Status), b"")
    wait_for(lambda: "Code:31" in bms.read(first["unlisted/participants"]))  # unknown-object
    hub.stop()
    hub, _, _ = site("room\na\nc")
    second = points(hub)
    assert second["c/occupied"] == first["c/occupied"]
    assert second["a/occupied"] not in first.values() and "b/occupied" not in second
    hub.stop()
    hub, _, _ = site("room\nunlisted\nc\nb\na")
    assert points(hub) == first | second
    assert bms.read(first["b/talkers"], OBJECT_NAME) == ["b/talkers"]


def test_broadcasts_find_the_device_and_a_point_by_its_name(site, bms, caplog):
    bms.settings["address"] = "127.0.0.1/8"
    site("room\nlab")
    name = b"\0lab/occupied"
    who_is, who_has = b"\x10\x08", b"\x10\x07\x3d%c%b" % (len(name), name)

    with socket.socket(type=socket.SOCK_DGRAM) as asker:  # the npm client has no Who-Has
        asker.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        asker.settimeout(30)
        answers = []
        for request in (who_is, who_has):
            datagram = b"\x81\x0b\0%c\1\0%b" % (6 + len(request), request)
            for sent in (datagram[:-1], datagram):  # one that is cut short does no harm
                asker.sendto(sent, ("127.255.255.255", bms.device_port))
            answers.append(asker.recv(1500))
    assert b"\xc4\x02\x00\x0f\xa1" in answers[0]  # Device 4001
    assert b"\xc4\x00\xc0\x00\x0a" in answers[1] and answers[1].endswith(name)  # Binary Input 10
    assert "Traceback" not in caplog.text


def test_the_revision_changes_whenever_a_number_means_another_room(site, bms):
    revisions = []
    for rooms in ("a,1\nb,2", "a,1\nb,2", "a,2\nb,1"):
        hub, _, _ = site(f"room,bacnet_number\n{rooms}")
        revisions += bms.read(DEVICE, DATABASE_REVISION)
        hub.stop()
    assert revisions[0] == revisions[1] != revisions[2]


def test_the_points_and_the_live_rooms_outlast_a_damaged_history(site, bms, tmp_path):
    hub, _, _ = site("room\nb\nc")
    before = points(hub)
    hub.stop()
    (tmp_path / "history.sqlite").write_bytes(b"damaged" * 1000)
    hub, _, client = site("room\na\nc")
    publish(client, "c", *greeting(), state(4, NOON))
    wait_for(lambda: bms.read(before["c/participants"]) == [4])
    assert hub.room("c")["participants"] == 4
    assert "newest backup" in hub.get("site")["history_problem"]


def test_the_device_describes_itself_as_the_standard_says(site, bms):
    hub, _, _ = site("room\nlab")
    count, wildcard = points(hub)["lab/participants"], {"type": 8, "instance": 4_194_303}
    assert bms.call("readProperty", wildcard, OBJECT_NAME, {})["objectId"] == DEVICE

    (services,) = bms.read(DEVICE, SERVICES_SUPPORTED)
    bits = {n for n in range(services["bitsUsed"]) if services["value"][n // 8] >> n % 8 & 1}
    # SubscribeCOV, ReadProperty, ReadPropertyMultiple, WriteProperty, I-Am, I-Have, Who-Has, Who-Is
    assert bits == {5, 12, 14, 15, 26, 27, 33, 34}
    assert "Reason:9" in bms.call("deviceCommunicationControl", 0, 1, {})["error"]

    unknown = {"type": 0, "instance": 990}
    asked = [{"objectId": point, "properties": [{"id": ALL}]} for point in (count, unknown)]
    asked.append({"objectId": wildcard, "properties": [{"id": OBJECT_NAME}]})
    known, failed, device = bms.call("readPropertyMultiple", asked)["values"]
    assert {PRESENT_VALUE, RELIABILITY, STATUS_FLAGS} <= {each["id"] for each in known["values"]}
    ((refusal,),) = [each["value"] for each in failed["values"]]
    assert refusal["value"] == {"errorClass": 1, "errorCode": 31}  # object, unknown-object
    assert device["objectId"] == DEVICE

    assert bms.read(DEVICE, ACTIVE_COV_SUBSCRIPTIONS) == []
    bms.call("subscribeCov", count, 7, False, False, 600)
    (listed,) = bms.read(DEVICE, ACTIVE_COV_SUBSCRIPTIONS)
    assert (listed["monitoredObjectId"], listed["subscriptionProcessId"]) == (count, 7)
    assert 500 < listed["timeRemaining"] <= 600


def test_a_port_that_another_bacnet_program_holds_is_refused():
    with socket.socket(type=socket.SOCK_DGRAM) as other:
        other.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        other.bind(("127.0.0.1", 0))
        with pytest.raises(HushcountError, match="no other BACnet program"):
            Bacnet.open(BacnetSettings("127.0.0.1/32", 1, other.getsockname()[1]), "hq")
