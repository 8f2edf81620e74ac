"""The files and messages that `benchmarks.commands` gives to the commands."""

import json

import numpy as np
import openpyxl
import soundfile

from benchmarks.history import store_history
from edge_daemon.demo.synthetic import synthetic_room
from edge_daemon.host.clock import iso_time
from edge_daemon.host.footprint import ProcessUsage
from edge_daemon.hub.web.login import set_password
from edge_daemon.monitor.activity import Activity
from edge_daemon.monitor.recorder import ResourceRecorder, Shared, Subject
from tests.rig.hub import write_hub_config

PASSWORD = "correct horse battery staple"


def recording(path, seconds, rate, channels):
    minute = synthetic_room(np.random.default_rng(7), 2, min(seconds, 60), rate)
    block = np.column_stack([np.roll(minute, channel) for channel in range(channels)])
    with soundfile.SoundFile(path, "w", rate, channels) as file:
        for _ in range(max(seconds // 60, 1)):
            file.write(block)
    return path


def labelled(path, copies):
    (folder := path.with_name(f"labelled-{copies}")).mkdir()
    for copy in range(copies):
        (folder / f"2_{copy}.wav").hardlink_to(path)
    return folder


def resource_log(path, minutes):
    labels, activity = {"site": "hq", "room": "a", "model_kb": 1}, Activity()
    shared = Shared(lambda: [ProcessUsage.own()], [activity])
    record = ResourceRecorder([Subject(labels, activity)], shared).records()[0] | {"period_s": 60}
    with path.open("w") as file:
        for minute in range(minutes):
            print(json.dumps(record | {"time": iso_time(1.8e9 + 60 * minute)}), file=file)
    return path


def site(folder, rooms, suffix):
    rows = [("room", "host", "usb_port")]
    rows += [(f"r{n}", f"gw{n // 8}", f"1-{n % 8 + 1}") for n in range(rooms)]
    sheet = folder / f"{rooms}.{suffix}"
    if suffix == "csv":
        sheet.write_text("\n".join(map(",".join, rows)))
    else:
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(sheet)
    (template := folder / "site.yaml").write_text("site: hq\nmqtt: {host: broker.example.org}")
    return sheet, "--template", template, "--out", folder / f"site-{rooms}-{suffix}"


def hub_site(folder, broker, rooms, weeks, alert_urls):
    """A hub's config, with a history, a user and alerts."""
    folder.mkdir()
    names, database = [f"r{number}" for number in range(rooms)], str(folder / "history.sqlite")
    store_history(database, names, weeks)
    set_password(folder / "users", "ann", PASSWORD)
    (folder / "alerts").write_text("\n".join(alert_urls))
    return write_hub_config(
        folder,
        broker.port,
        "\n".join(["room", *names]),
        web={"users_file": "users"},
        history={"database": database},
        alerts={"urls_file": "alerts"},
    )


def retained(broker, rooms):
    observer = broker.subscribe("nothing")
    for room in range(rooms):
        observer.client.publish(f"hushcount/hq/r{room}/availability", "online", retain=True)
    observer.settle()


def sources(folder, clip, files, port):
    (served := folder / f"owner/name/raw/{files}").mkdir(parents=True)
    lines = ["file\trepository\tcommit\tpath\tpart\tstart_s\tseconds"]
    for number in range(files):
        (served / f"{number}.wav").hardlink_to(clip)
        lines.append(f"noise/train/{number}.opus\towner/name\t{files}\t{number}.wav\t\t\t")
    (listed := folder / f"{files}.tsv").write_text("\n".join(lines))
    return f"corpus-{files}", "--manifest", listed, "--mirror", f"http://127.0.0.1:{port}"
