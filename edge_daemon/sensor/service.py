"""A machine's rooms, run as one service until a signal or a failure stops it."""

import logging
import os
import signal
import threading
from pathlib import Path

from edge_daemon import __version__
from edge_daemon.config.room import Config
from edge_daemon.ear.hardening import lock_all_memory
from edge_daemon.host.footprint import ProcessUsage, shed_start_up_pages
from edge_daemon.host.systemd import feed_watchdog, is_supervised, notify
from edge_daemon.outputs.publisher import close_all
from edge_daemon.sensor.fork_server import ForkServer
from edge_daemon.sensor.monitoring import start_monitors
from edge_daemon.sensor.open_files import allow_open_files
from edge_daemon.sensor.playback import PlaybackRoom
from edge_daemon.sensor.room import MicrophoneRoom, Microphones

_TO_END_EARS_S = 0.5


def serve(
    configs: list[Config],
    recording: Path | None,
    fork_server: ForkServer,
    stops: set[signal.Signals],
) -> int:
    """Returns the exit status. The signals must already be blocked in every thread."""
    allow_open_files(configs)
    microphones = Microphones()
    rooms: list[MicrophoneRoom | PlaybackRoom] = []
    for config in configs:
        log = _RoomLog(f"{config.room}: " if len(configs) > 1 else "")
        if recording:
            rooms.append(PlaybackRoom(config, fork_server, log, recording))
        else:
            rooms.append(MicrophoneRoom(config, fork_server, log, microphones))
    failures: list[BaseException] = []
    own = ProcessUsage.own()

    def run(room: MicrophoneRoom | PlaybackRoom) -> None:
        try:
            room.run()
        except BaseException as failure:
            failures.append(failure)
        os.kill(os.getpid(), signal.SIGTERM)

    monitored = [room.wiring for room in rooms if room.monitored]
    monitors = start_monitors(monitored, lambda: [own, fork_server.usage])
    shed_start_up_pages()
    lock_all_memory()
    threads = [threading.Thread(target=run, args=[room], daemon=True) for room in rooms]
    for room, thread in zip(rooms, threads, strict=True):
        model, topics = room.wiring.model.name, room.wiring.config.topics
        room.wiring.log.info("hushcount %s, model %s, topics under %s.", __version__, model, topics)
        thread.start()
    notify("READY=1")
    feed_watchdog(lambda: all(room.loop.on_time for room in rooms))

    stopped_by = signal.sigwait(stops)
    for room in rooms:
        room.stop()
    for monitor in monitors:
        monitor.stop()
    close_all([room.wiring.publisher for room in rooms])
    for thread in threads:
        thread.join(_TO_END_EARS_S / len(threads))
    if failures:
        raise failures[0]
    # systemd then starts it again, which is the reload that SIGHUP asks for.
    return 128 + stopped_by if stopped_by == signal.SIGHUP and is_supervised() else 0


class _RoomLog(logging.LoggerAdapter[logging.Logger]):
    def __init__(self, prefix: str) -> None:
        super().__init__(logging.getLogger(__name__))
        self._prefix = prefix

    def log(self, level: int, msg: object, *args: object, **_: object) -> None:
        self.logger.log(level, "%s%s", self._prefix, str(msg) % args if args else msg)
