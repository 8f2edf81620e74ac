"""Hear one window and count it. Samples and features exist only inside `Listener.count`."""

from dataclasses import replace
from random import Random

from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.count import ArrayFault, Count
from edge_daemon.ear.counter import Counter
from edge_daemon.ear.hardening import refuse_if_swappable
from edge_daemon.ear.intake import Heard, Intake
from edge_daemon.ear.memory import Vault, unbuffered_arithmetic
from edge_daemon.ear.shredder import Steps
from edge_daemon.ear.source import Format, NoSignal, Source
from edge_daemon.stopwatch import Stopwatch


class Listener:
    def __init__(
        self,
        counter: Counter,
        microphone: MicrophoneSettings = MicrophoneSettings(),
        must_lock: bool = False,
    ) -> None:
        self._counter = counter
        self._microphone = microphone
        self.stopwatch = Stopwatch()
        self._check_locked = refuse_if_swappable if must_lock else lambda vault: None
        # A file keeps the counts that a model of format 1 always gave it. A daemon never does.
        self._steps = Steps(ripple=must_lock or counter.model_format > 1)
        self._vault = Vault()
        self._extract = counter.extractor(self._vault)
        self._intake: Intake | None = None
        self._check_locked(self._vault)

    @unbuffered_arithmetic()
    def count(self, source: Source, window_s: float, random: Random) -> Count:
        """Raises Deaf, Overflow or EndOfInput when there is nothing to count."""
        stage = self.stopwatch.stage
        try:
            try:
                with stage("capture"):
                    intake = self._intake_for(source.begin_window())
                lanes = intake.window(source, window_s, random)
            finally:
                with stage("capture"):
                    source.end_window()
            return self._count_lanes(intake, lanes)
        finally:
            with stage("wipe"):
                self.wipe()

    def wipe(self) -> None:
        self._vault.wipe()
        if self._intake:
            self._intake.vault.wipe()

    def _count_lanes(self, intake: Intake, lanes: list[Heard]) -> Count:
        """Dead lanes are counted too: CPU time is logged, and must not show when a gate opens."""
        stage, counts = self.stopwatch.stage, {}
        for place, lane in enumerate(lanes):
            with stage("features"):
                features = self._extract(lane.shreds)
            with stage("network"):
                count = self._counter(features)
                if background := lane.health.judge(talk=count.talkers > 0):
                    channels = (lane.channel + 1,)
                    counts[place] = Count(count.posterior, count.level_db, background, channels)
        if not counts:
            raise NoSignal
        with stage("network"):
            count = intake.likeness.choose(counts) if intake.likeness and lanes[1:] else counts[0]
            if not intake.finder:
                missing = bool(self._microphone.geometry_mm)
                return replace(count, array_fault=ArrayFault.MISSING) if missing else count
            directions, fault = intake.finder.directions(), intake.finder.fault()
        hissing = {each.background.bare_hiss for each in counts.values()}
        if len(lanes) == 1:
            fault = ArrayFault.COPIES
        elif len(counts) < len(lanes) or (count.talkers and len(hissing) > 1):
            fault = ArrayFault.DEAD
        return replace(count, array_fault=fault, directions=directions if count.talkers else ())

    def _intake_for(self, audio_format: Format) -> Intake:
        self._check_locked(self._vault)
        if self._intake is None or self._intake.format != audio_format:
            self._intake = None  # give back the old one's share of the lock limit first
            self._intake = Intake(
                audio_format, self.stopwatch, self._microphone, self._check_locked, self._steps
            )
        return self._intake
