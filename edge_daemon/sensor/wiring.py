"""The parts that a room's config describes, joined in one way for every command that runs them."""

import logging
from collections.abc import Callable
from functools import cached_property

from edge_daemon import __version__
from edge_daemon.config.room import Config
from edge_daemon.host.clock import Clock
from edge_daemon.host.footprint import ProcessUsage
from edge_daemon.host.log import Log
from edge_daemon.host.state_file import state_folder
from edge_daemon.monitor.activity import Activity
from edge_daemon.monitor.recorder import ResourceRecorder, Shared, Subject
from edge_daemon.mqtt.session import Session
from edge_daemon.occupancy.checkup import Checkup
from edge_daemon.occupancy.inputs import Inputs
from edge_daemon.occupancy.tracker import Tracker
from edge_daemon.outputs.output import Report
from edge_daemon.outputs.publisher import Publisher
from edge_daemon.sensor.fork_server import ForkServer, Model
from edge_daemon.sensor.loop import Hearing, Loop
from edge_daemon.sensor.privacy import privacy_settings

_LOG = logging.getLogger(__name__)


class Wiring:
    """All but the ear, which the caller brings to `loop`."""

    def __init__(
        self,
        config: Config,
        model: Model,
        clock: Clock,
        log: Log = _LOG,
        on_pause: Callable[[], None] = lambda: None,
        session_type: type[Session] = Session,
        keeps_state: bool = False,
    ) -> None:
        """Only a room that is served for real `keeps_state`, such as a pause, on the disk."""
        self.config, self.model, self.clock, self.log = config, model, clock, log
        self.activity = Activity()
        state = state_folder() / config.topics.identifier() if keeps_state else None
        self.inputs = Inputs(config.inputs, clock, log, on_pause, state)
        self._session_type = session_type

    @cached_property
    def publisher(self) -> Publisher:
        """Made on first use, because it reads the password, which `replay` does not need."""
        return Publisher(
            self.config.topics,
            self.config.mqtt,
            self.config.outputs,
            name=self.config.name,
            model=self.model.name,
            interval_s=self.config.sampling.interval_s,
            clock=self.clock,
            log=self.log,
            capacity=self.config.capacity,
            privacy=privacy_settings(self.config),
            inputs=self.inputs,
            session_type=self._session_type,
        )

    @cached_property
    def subject(self) -> Subject:
        labels = {
            "site": self.config.site,
            "room": self.config.room,
            "release": __version__,
            "model": self.model.name,
            "model_kb": self.model.size_kb,
        }
        return Subject(labels, self.activity, self.publisher)

    def recorder(self, fork_server: ForkServer, clock: Clock | None = None) -> ResourceRecorder:
        """For a room that has this process to itself. It keeps real time unless given a clock."""
        own = ProcessUsage.own()
        shared = Shared(lambda: [own, fork_server.usage], [self.activity])
        return ResourceRecorder([self.subject], shared, clock=clock)

    def tracker(self) -> Tracker:
        config = self.config
        return Tracker(config.occupancy, config.sampling, self.model.confusion, config.microphone)

    def loop(
        self, ear: Hearing, publish: Callable[[Report], str] | None = None, kind: type[Loop] = Loop
    ) -> Loop:
        """Reports go to the publisher, unless `publish` is given."""
        tracker = self.tracker()
        return kind(
            self.config.sampling,
            ear,
            tracker,
            publish or self.publisher.report,
            self.clock,
            self.activity,
            self.log,
            self.config.quiet_hours,
            self.inputs,
            checkup=None if publish else Checkup(tracker, self.inputs, self.clock, self.log),
        )
