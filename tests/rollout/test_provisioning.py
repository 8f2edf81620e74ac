import itertools
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import soundfile
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from edge_daemon.config.hub import load_hub_config
from edge_daemon.config.room import load_config
from edge_daemon.config.spreadsheet import read_rooms
from edge_daemon.demo.synthetic import synthetic_room
from edge_daemon.errors import UsageError
from edge_daemon.rollout.editing import change_config
from edge_daemon.rollout.files import PlannedFile
from edge_daemon.rollout.provisioning import plan_site
from tests.rig.parts import need_programs
from tests.rig.sensor import Sensor, hushcount
from tests.rig.waiting import wait_for

ROOMS = "room,name,host,usb_port\na,Ada,gw,1-1\nb,Bo,gw,1-2\n012,,pi,\n"
TEMPLATE = "site: hq\nmqtt: {host: broker.example.org}\n"


def meaning(path):
    config = load_config(path)
    return config.name, config.topics, config.microphone, config.outputs


class Site:
    def __init__(self, folder):
        self.rooms, self.template = folder / "rooms.csv", folder / "site.yaml"
        self.out = folder / "out"

    def provision(self, rooms=ROOMS, template=TEMPLATE, rotate=None):
        """The files that were written, moved or removed."""
        self.rooms.write_text(rooms)
        self.template.write_text(template)
        before = self._files()
        self.plan = plan_site(self.rooms, self.template, self.out, rotate)
        self.plan.carry_out()
        return {name for name, _ in before ^ self._files()} - {".provisioned.json"}

    def append(self, name, text):
        with (self.out / name).open("a") as file:
            file.write(text)

    def edit(self, name, pattern, replacement):
        path = self.out / name
        path.write_text(re.sub(pattern, replacement, path.read_text()))

    def refuses(self, cause, *inputs):
        before = self._files()
        with pytest.raises(UsageError, match=cause):
            self.provision(*inputs)
        assert self._files() == before

    def outline(self):
        """All that gets pushed, but for the passwords themselves."""
        files = (path for path in self.out.glob("[!_.]*/**/*") if path.is_file())
        passwords = (self.out / "_broker/passwords").read_text()
        return (
            {str(f.relative_to(self.out)): f.suffix == ".yaml" and meaning(f) for f in files},
            {line.partition(":")[0] for line in passwords.splitlines()},
            (self.out / "_broker/acl").read_text(),
        )

    def _files(self):
        files = filter(lambda path: path.is_file(), self.out.rglob("*"))
        return {(str(f.relative_to(self.out)), (f.stat().st_ino, f.read_bytes())) for f in files}


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def connect(settings):
    client = Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
    client.username_pw_set(settings.username, settings.password_file.read_text().strip())
    client.tls_set(str(settings.ca_file))
    client.connect(*settings.address)
    client.loop_start()
    return client


def test_forty_rooms_each_write_their_own_topics_and_no_others(site, mosquitto, tmp_path):
    need_programs("openssl")
    make = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=localhost -out ca.pem -keyout key"
    name = ("-addext", "subjectAltName=DNS:localhost")
    subprocess.run([*make.split(), *name], cwd=tmp_path, check=True, capture_output=True)
    # Names that start alike, and names that a unit or an ACL file could misread.
    names = ["012", "Salle é 3", "%u", "a: b", *(f"m{number}" for number in range(1, 37))]
    rows = "".join(f"{room},gw{at % 5},1-{at + 1}\n" for at, room in enumerate(names))
    site.rooms.write_text(f"room,host,usb_port\n{rows}")
    site.template.write_text(
        "site: hq\nsampling: {window_s: 2, interval_s: 2}\n"
        f"mqtt: {{host: localhost, port: {mosquitto.port}, ca_file: ca.pem}}\n"
    )
    result = hushcount("provision", site.rooms, "--template", site.template, "--out", site.out)
    assert "Rooms: 40. Hosts: 5." in result.stdout, result.stderr
    heard = mosquitto.start(
        f"certfile {tmp_path}/ca.pem",
        f"keyfile {tmp_path}/key",
        f"password_file {site.out}/_broker/passwords",
        f"acl_file {site.out}/_broker/acl",
    ).subscribe()
    paths = {load_config(path).room: path for path in site.out.glob("gw*/*.yaml")}
    assert sorted(paths) == sorted(names)

    soundfile.write(
        talk := tmp_path / "a.wav", synthetic_room(np.random.default_rng(0), 1, 8), 16_000
    )
    sensors = [Sensor(paths[room], "--input", talk) for room in names[:3]]
    assert [sensor.wait(120) for sensor in sensors] == [0, 0, 0], sensors[0].log
    assert all(heard.json(f"{room}/state") for room in names[:3])

    hub, read = connect(load_hub_config(site.out / "_hub/hub.yaml").mqtt), set()
    hub.on_message = lambda _, __, message: read.add(message.topic)
    hub.subscribe("hushcount/hq/+/test")
    clients = {room: connect(load_config(path).mqtt) for room, path in paths.items()}
    for writer, client in {"the hub": hub, **clients}.items():
        sent = [client.publish(f"hushcount/hq/{room}/test", writer, qos=1) for room in names]
        sent[-1].wait_for_publish(30)
    wait_for(lambda: len(heard.payloads("test")) >= 40 and len(read) == 40)
    written = [(m.topic, m.payload.decode()) for m in heard.messages if m.topic.endswith("/test")]
    assert sorted(written) == sorted((f"hushcount/hq/{room}/test", room) for room in names)
    for client in (hub, *clients.values()):
        client.disconnect()


def test_each_room_gets_the_template_with_its_own_row_over_it(site):
    template = TEMPLATE + "room: a\nname: Ada\ninputs:\n  pause:\n    topic: buttons/{room}\n"
    site.provision("room,name,Occupancy.hold_minutes,area\na,A: #1,5,20\n012,,,\n", template)
    first, second = (load_config(site.out / f"{room}/{room}.yaml") for room in ("a", "012"))
    assert (first.name, first.occupancy.hold_minutes) == ("A: #1", 5)
    assert (second.room, second.name, second.occupancy.hold_minutes) == ("012", None, 15)
    assert second.inputs.pause.topic == "buttons/012"
    assert "topic read buttons/012" in (site.out / "_broker/acl").read_text()
    assert read_rooms(load_hub_config(site.out / "_hub/hub.yaml").rooms) == read_rooms(site.rooms)
    assert "ignored: area" in site.plan.notes[0]


def test_headings_and_numbers_may_be_as_a_spreadsheet_writes_them(site):
    site.provision("Room;USB port;Occupancy Min Level dB\r\na;1-1.2;−52,5\r\n")
    config = load_config(site.out / "a/a.yaml")
    assert (config.microphone.usb_port, config.occupancy.min_level_db) == ("1-1.2", -52.5)


def test_secrets_are_their_owners_alone_and_reach_only_their_own_host(site, tmp_path):
    for room in ("a", "b", "012"):
        (tmp_path / f"{room}.pem").write_text(f"key of {room}")
    site.provision(template="site: hq\nmqtt: {cert_file: '{room}.pem'}\n")
    secrets = {path: path.read_text().strip() for path in site.out.glob("*/secrets/*/*")}
    assert len(set(secrets.values())) == 6
    for path in (*secrets, site.out / "_broker/passwords", site.out / "_hub/secrets/password"):
        assert path.stat().st_mode & 0o077 == 0
    others = [path for path in site.out.rglob("*") if path.is_file() and path not in secrets]
    assert not any(secret in path.read_text() for path in others for secret in secrets.values())
    assert load_config(site.out / "pi/012.yaml").mqtt.cert_file.read_text() == "key of 012"


def test_another_run_changes_only_what_the_spreadsheet_changed(site):
    site.provision()
    assert site.provision() == set()
    assert site.provision(ROOMS.replace("Bo", "Bea")) == {"gw/b.yaml", "_hub/rooms.csv"}


def test_passwords_change_only_when_rotated(site):
    site.provision()
    assert site.provision(rotate=["b"]) == {"gw/secrets/b/password", "_broker/passwords"}
    assert len(site.provision(rotate=[])) == 5


def test_edits_and_other_logins_survive_a_change_of_template(site):
    site.provision(template=TEMPLATE + "outputs: {plain: true}\n")
    change_config(path := site.out / "gw/a.yaml", {"occupancy.min_level_db": -50})
    additions = {"passwords": "bms:$7$x\n", "acl": "user bms\ntopic read hushcount/#\n"}
    for name, lines in additions.items():
        with (site.out / "_broker" / name).open("a") as file:
            file.write(lines)
    site.provision(ROOMS + "c,,pi-2,\n", TEMPLATE.replace("broker.", "new."))
    config = load_config(path)
    assert (config.occupancy.min_level_db, config.mqtt.host) == (-50, "new.example.org")
    assert not config.outputs.plain
    for name, lines in additions.items():
        assert lines in (site.out / "_broker" / name).read_text()


def test_a_room_that_is_moved_or_dropped_runs_nowhere_else_and_loses_nothing(site):
    site.provision()
    password = (site.out / "gw/secrets/b/password").read_text()
    change_config(site.out / "gw/b.yaml", {"occupancy.min_level_db": -50})
    site.provision(ROOMS.replace("b,Bo,gw,1-2\n", ""))
    assert "\nb:" not in (site.out / "_broker/passwords").read_text()
    assert "user b\n" not in (site.out / "_broker/acl").read_text()
    assert [path.stem for path in site.out.glob("gw/**/[ab]*")] == ["a", "a"]
    site.provision(ROOMS.replace("Bo,gw", "Bo,PI"))
    (path,) = site.out.glob("*/b.yaml")
    assert load_config(path).occupancy.min_level_db == -50
    assert load_config(path).mqtt.password_file.read_text() == password
    assert (path.parent / "012.yaml").exists()


def test_other_files_in_the_folder_are_left_alone(site):
    (site.out / "drafts").mkdir(parents=True)
    (site.out / "drafts/a.yaml").write_text("a draft")
    assert "drafts/a.yaml" not in site.provision()


def test_two_rooms_on_one_microphone_are_pointed_out(site):
    site.provision(ROOMS.replace("1-2", "1-1"))
    assert "Rooms on gw name the same microphone" in site.plan.notes[0]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rooms": ROOMS + "c,,../etc,\n"}, r"line 5 \(c\): the host"),
        ({"rooms": ROOMS + "c,,_hub,\n"}, "the host"),
        ({"rooms": ROOMS + "c,,pi,02-Jan\n"}, "become a date"),
        ({"rooms": "room,microfone.device\na,USB\n"}, "nearest valid key is microphone"),
        ({"rooms": "room,occupancy.hold_minutes\na,5\nb,soon\n"}, r"line 3 \(b\): occupancy.hold"),
        ({"rooms": "room,mqtt.password\na,hunter2\n"}, "remove the column"),
        ({"template": "site: hq\nmqtt: {ca_file: lost.pem}\n"}, "lost.pem"),
        ({"template": "site: hq\nmqtt: {client_id: ours}\n"}, "evict"),
        ({"template": "site: hq\nmqt: {}\n"}, "site.yaml, line 2"),
        ({"rooms": "room,mqtt.topic_prefix\na,\nb,other\n"}, r"line 3 \(b\).*the hub looks under"),
        ({"template": "site: hq\nmqtt: {topic_prefix: 'x/{room}'}\n"}, "the hub looks under"),
        ({"rotate": ["z"]}, "no room 'z'"),
    ],
)
def test_bad_input_is_refused_with_its_cause_and_nothing_is_written(site, change, cause):
    with pytest.raises(UsageError, match=cause):
        site.provision(**change)
    assert not site.out.exists()


MOVED_AND_DROPPED = "room,name,host,usb_port\na,Ada,pi,1-1\n012,,pi,\n"


def fresh_outline(tmp_path, *inputs):
    (folder := tmp_path / "fresh").mkdir()
    (fresh := Site(folder)).provision(*inputs)
    return fresh.outline()


@pytest.mark.parametrize("lost", [[], ["_broker/acl"], ["gw/b.yaml"], ["_broker/passwords"]])
def test_without_its_record_a_run_still_moves_and_retires_rooms(site, tmp_path, lost):
    site.provision()
    password = (site.out / "gw/secrets/a/password").read_text()
    for name in (".provisioned.json", *lost):
        (site.out / name).unlink()
    site.provision(MOVED_AND_DROPPED)
    assert site.outline() == fresh_outline(tmp_path, MOVED_AND_DROPPED)
    assert (site.out / "pi/secrets/a/password").read_text() == password


def test_without_its_record_a_run_names_the_settings_that_it_cannot_account_for(site):
    site.provision(template=TEMPLATE + "outputs: {plain: true}\n")
    (site.out / ".provisioned.json").unlink()
    site.provision()
    assert "gw/a.yaml keeps outputs.plain." in site.plan.notes[0]


def test_a_run_may_be_cut_short_at_any_step(site, tmp_path, monkeypatch):
    first, last = "room,host\na,gw\nb,pi\n", "room,host\na,gw\nd,pi\n"
    interrupted = "room,name,host\na,Ada,pi\nc,,gw\nd,,far\n"
    expected = fresh_outline(tmp_path, last)
    site.provision(first)
    shutil.copytree(site.out, saved := tmp_path / "saved")

    def failing_after(steps, work):
        return lambda *arguments: work(*arguments) if next(steps) else 1 / 0

    for allowed in itertools.count():
        steps = iter([True] * allowed + [False])
        with monkeypatch.context() as patch:
            patch.setattr(PlannedFile, "write", failing_after(steps, PlannedFile.write))
            patch.setattr(Path, "rename", failing_after(steps, Path.rename))
            try:
                site.provision(interrupted, rotate=[])
                break
            except ZeroDivisionError:
                pass
        site.provision(last)
        assert site.outline() == expected
        shutil.rmtree(site.out)
        shutil.copytree(saved, site.out)
    assert allowed > 10


def test_a_room_found_on_two_hosts_is_refused(site):
    site.provision()
    shutil.copy(site.out / "gw/a.yaml", site.out / "pi")
    site.refuses("gw/a.yaml and .*pi/a.yaml are of one room")


BMS = {"_broker/passwords": "bms:$7$x\n", "_broker/acl": "user bms\ntopic read hushcount/hq/#\n"}


@pytest.mark.parametrize("files", [BMS, ["_broker/passwords"], ["_broker/acl"]])
def test_a_room_never_takes_over_a_hand_made_login(site, files):
    site.provision()
    for name in files:
        site.append(name, BMS[name])
    site.refuses(r"line 5 \(bms\): it would take over the login", ROOMS + "bms,,,\n")


def test_a_rooms_login_may_be_given_more_by_hand_but_not_the_whole_site(site):
    site.provision()
    site.append("_broker/acl", "user a\ntopic read lights/#\ntopic deny hushcount/#\n")
    assert site.provision() == set()
    site.append("_broker/acl", "topic read hushcount/+/+/state\n")
    site.refuses("take over the login 'a'")


def test_a_login_made_by_hand_with_a_retired_rooms_name_is_kept(site):
    site.provision(ROOMS + "bms,,,\n")
    site.provision()
    site.append("_broker/passwords", BMS["_broker/passwords"])
    assert site.provision() == set()


def test_a_room_made_by_hand_from_a_copy_is_left_alone(site):
    site.provision()
    shutil.copy(site.out / "gw/a.yaml", site.out / "gw/bms.yaml")
    for name, lines in BMS.items():
        site.append(name, lines)
    assert site.provision() == set()


@pytest.mark.parametrize(
    ("pattern", "replacement", "cause"),
    [
        ("# The end mark.*", "", "a mark missing"),
        ("# hushcount provision.*", "", "a mark missing"),
        ("(?m)^#.*", "", "a mark missing"),
        ("(?s)(# The end mark.*?\n)(.*)", r"\2\1", "'bms' lie between the marks"),
    ],
)
def test_a_lost_or_moved_mark_in_the_acl_costs_no_rule(site, pattern, replacement, cause):
    site.provision()
    site.append("_broker/acl", BMS["_broker/acl"])
    site.edit("_broker/acl", pattern, replacement)
    site.refuses(cause)


def test_a_host_whose_name_changes_case_keeps_its_one_folder(site):
    site.provision("room,host\na,GW\n")
    site.provision("room,host\na,gw\n")
    assert [folder.name for folder in site.out.glob("[!._]*")] == ["GW"]
    assert (site.out / "GW/a.yaml").exists()


def test_a_host_takes_as_many_rooms_as_its_service_can_run(site):
    rows = "".join(f"r{number},gw\n" for number in range(129))
    site.refuses(r"line 130 \(r128\): gw would have over 128 rooms", f"room,host\n{rows}")


def test_summaries_are_on_unless_the_list_or_an_edit_turns_them_off(site):
    rooms = "room,outputs.summaries\na,\nb,false\nc,\n"
    site.provision(rooms)
    change_config(site.out / "c/c.yaml", {"outputs.summaries": False})
    site.provision(rooms)
    summaries = [load_config(path).outputs.summaries for path in sorted(site.out.glob("?/*.yaml"))]
    assert summaries == [True, False, False]
    site.provision("room\nb\n")
    assert load_config(site.out / "b/b.yaml").outputs.summaries


def test_the_hub_gets_a_list_that_is_a_workbook(site):
    site.provision()
    book = openpyxl.Workbook()
    book.active.append(["room"])
    book.active.append(["a"])
    book.save(rooms := site.rooms.with_suffix(".xlsx"))
    plan_site(rooms, site.template, site.out, None).carry_out()
    listed = load_hub_config(site.out / "_hub/hub.yaml").rooms
    assert (listed.name, read_rooms(listed)) == ("rooms.xlsx", read_rooms(rooms))


def test_a_folder_from_release_0_3_0_keeps_its_passwords_edits_and_logins(site):
    stored = json.loads(Path(__file__).with_name("site-0.3.0.json").read_text())
    for name, text in stored.items():
        PlannedFile(site.out / name, text.encode(), secret=not name.endswith("yaml")).write()
    assert site.provision("room,host\na,gw\n") == {"gw/a.yaml"}
    assert not site.plan.notes
    config = load_config(site.out / "gw/a.yaml")
    assert (config.occupancy.min_level_db, config.outputs.summaries) == (-50, True)
    site.provision("room,host\na,gw\nb,pi\n")
    assert (site.out / "pi/secrets/b/password").read_text() == stored["_retired/secrets/b/password"]


def test_each_room_gets_its_capacity_from_the_list_and_follows_it(site):
    def capacities():
        return [load_config(site.out / f"{room}/{room}.yaml").capacity for room in "ab"]

    site.provision("room,seats\na,4\nb,\n")
    assert capacities() == [4, None]
    site.provision("room,seats\na,\nb,12\n")
    assert capacities() == [None, 12]


def test_a_calendars_secret_file_goes_to_the_hub_for_root_alone(site, tmp_path):
    rooms = "room,calendar\noak,secrets/oak\n"
    site.refuses("its calendar is to be copied from", rooms)
    (tmp_path / "secrets").mkdir()
    (tmp_path / "secrets/oak").write_text("https://calendar.example.org/hunter2")
    assert "_hub/secrets/oak" in site.provision(rooms)
    copy = site.out / "_hub/secrets/oak"
    assert copy.read_text().endswith("hunter2") and not copy.stat().st_mode & 0o077
    (tmp_path / "secrets/oak").unlink()
    assert not site.provision(rooms)


def test_a_calendars_url_in_the_list_is_warned_of_and_not_quoted(site):
    site.provision("room,calendar\noak,https://calendar.example.org/hunter2\n")
    [note] = site.plan.notes
    assert "calendar URL of oak" in note and "hunter2" not in note
