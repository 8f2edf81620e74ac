"""One room's sensor: the parts that the config describes, wired together and run."""

import logging
import os
import signal
import threading
import time
from pathlib import Path

from edge_daemon import __version__
from edge_daemon.claims import claim, is_claimed
from edge_daemon.clock import Clock
from edge_daemon.config.room import Config
from edge_daemon.ear.counter import Counter
from edge_daemon.ear.hardening import harden
from edge_daemon.ear.listener import Listener
from edge_daemon.ear.microphone import Microphone
from edge_daemon.ear.source import Source
from edge_daemon.errors import HushcountError
from edge_daemon.messages.topics import room_at_broker, room_topic
from edge_daemon.monitor.activity import Activity
from edge_daemon.monitor.log import BoundedFile, to_standard_error
from edge_daemon.monitor.monitor import Exporter, Monitor
from edge_daemon.monitor.recorder import Recorder
from edge_daemon.mqtt.link import LinkFailed
from edge_daemon.mqtt.probe import live_sensor_reason
from edge_daemon.occupancy.tracker import Tracker
from edge_daemon.outputs.publisher import Publisher
from edge_daemon.sensor.loop import Daemon
from edge_daemon.sensor.service_manager import notify
from edge_daemon.sensor.supervisor import Ending, supervise

log = logging.getLogger(__name__)

_PROBE_RETRY_S = 2


def run_sensor(config: Config, replay: Path | None, stop_signals: set[signal.Signals]) -> Ending:
    harden()
    clock, activity, counter = Clock(), Activity(), Counter(config.model)
    listener = Listener(counter, must_lock=True)
    publisher = Publisher(config, counter.name, clock, activity)
    labels = {"site": config.site, "room": config.room, "model_kb": counter.size_kb}
    exporters = _exporters(config, publisher, replaying=replay is not None)
    monitor = Monitor(Recorder(labels, activity), exporters, config.monitor.interval_s)
    source: Source
    if replay:
        # Imported here so that the microphone's daemon never loads a library that writes audio.
        from edge_daemon.ear.recording import Recording, Replay

        source = Replay(Recording(replay), config.sampling.interval_s, clock)
    else:
        source = Microphone(
            config.microphone,
            clock,
            keep_open=config.sampling.continuous,
            before_first_use=lambda device: claim("microphone", device.name),
        )

    def on_progress() -> None:
        notify("WATCHDOG=1")
        monitor.sample_memory()

    daemon = Daemon(
        config.sampling,
        source,
        listener,
        Tracker(config.occupancy, config.sampling, counter.habits),
        publisher.report,
        clock,
        activity,
        quiet_hours=None if replay else config.quiet_hours,
        on_progress=on_progress,
        source_keeps_time=replay is not None,
    )
    taken = threading.Event()
    if replay:
        threading.Thread(
            target=_start_if_free, args=(config, publisher, taken), daemon=True
        ).start()
    else:
        claim("room", room_at_broker(config))
        publisher.start()
    monitor.start()
    log.info(
        "hushcount %s, model %s, topics under %s.", __version__, counter.name, room_topic(config)
    )
    notify("READY=1")
    try:
        ending = supervise(daemon, stop_signals)
    finally:
        monitor.stop()
        publisher.close()
    if taken.is_set():
        raise HushcountError(
            f"A live sensor holds {room_topic(config)}, and --input would disturb it. "
            "Stop it first, or use a config with another room. If it is gone for good, clear its "
            "retained status."
        )
    return ending


def _start_if_free(config: Config, publisher: Publisher, taken: threading.Event) -> None:
    """A replay may use the room's topics only once the broker shows that no sensor does."""
    complained = False
    while True:
        try:
            live = is_claimed("room", room_at_broker(config)) or live_sensor_reason(
                publisher.broker, config
            )
            break
        except LinkFailed as error:
            if not complained:
                log.warning("%s Still trying.", error)
            complained = True
            time.sleep(_PROBE_RETRY_S)
    if live:
        taken.set()
        os.kill(os.getpid(), signal.SIGTERM)
    else:
        publisher.start()


def _exporters(config: Config, publisher: Publisher, replaying: bool) -> list[Exporter]:
    settings = config.monitor
    # The log file and the port may be a live sensor's.
    if replaying and is_claimed("room", room_at_broker(config)):
        return []
    to_log = BoundedFile(settings.log_file, settings.log_max_mb) if settings.log_file else None
    exporters: list[Exporter] = [to_log or to_standard_error, publisher.diagnostics]
    if settings.prometheus_port:
        from edge_daemon.monitor.prometheus import Prometheus

        try:
            exporters.append(Prometheus(settings.prometheus_host, settings.prometheus_port))
        except HushcountError as error:
            log.warning("%s Counting goes on.", error)
    return exporters
