"""Hear one window and count it. Samples and features exist only inside `Listener.count`."""

from dataclasses import replace
from random import Random

from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.ear.counter import Counter
from edge_daemon.ear.hardening import refuse_if_swappable
from edge_daemon.ear.intake import Intake, ShreddedChannel
from edge_daemon.ear.memory import Vault, unbuffered_arithmetic
from edge_daemon.ear.shredder import silent_shreds
from edge_daemon.ear.source import AudioSource, Format
from edge_daemon.host.libc import libc
from edge_daemon.host.stopwatch import Stopwatch
from edge_daemon.protocol.count import ArrayFault, Count
from edge_daemon.protocol.failures import NoSignal

# The runtime plans its memory in the first run, and follows the plan from the second.
_REHEARSALS = 2


class Listener:
    def __init__(
        self,
        counter: Counter,
        microphone: MicrophoneSettings = MicrophoneSettings(),
        in_daemon: bool = False,
    ) -> None:
        self._counter = counter
        self._microphone = microphone
        self.stopwatch = Stopwatch()
        self._check_locked = refuse_if_swappable if in_daemon else lambda vault: None
        self._vault = Vault()
        self._extract = counter.extractor(self._vault)
        self._intake: Intake | None = None
        self._check_locked(self._vault)

    @unbuffered_arithmetic()
    def count(self, source: AudioSource, window_s: float, random: Random) -> Count:
        """Raises a HearingFailure when there is nothing to count."""
        stage = self.stopwatch.stage
        try:
            try:
                with stage("capture"):
                    intake = self._intake_for(source.begin_window())
                with stage("shred"):
                    lanes = intake.window(source, window_s, random)
            finally:
                with stage("capture"):
                    source.end_window()
            # Dead channels are counted too, or the logged CPU time would show a noise gate open.
            counted = [self._count_lane(lane) for lane in lanes]
            with stage("decide"):
                return self._decide(intake, lanes, counted)
        finally:
            with stage("wipe"):
                self.wipe()

    def rehearse(self, window_s: float) -> None:
        """Runs the network on silence."""
        features = self._extract(silent_shreds(window_s))
        for _ in range(_REHEARSALS):
            self._counter(features)

    def wipe(self) -> None:
        for vault in self._vaults():
            vault.wipe()

    def rest(self) -> None:
        """Gives the wiped buffers back to the system until the next window."""
        with self.stopwatch.stage("wipe"):
            for vault in self._vaults():
                vault.give_back()
            libc.malloc_trim(0)

    def _vaults(self) -> list[Vault]:
        return [self._vault, self._intake.vault] if self._intake else [self._vault]

    def _count_lane(self, lane: ShreddedChannel) -> Count:
        with self.stopwatch.stage("features"):
            features = self._extract(lane.shreds)
        with self.stopwatch.stage("network"):
            return self._counter(features)

    def _decide(self, intake: Intake, lanes: list[ShreddedChannel], counted: list[Count]) -> Count:
        counts = {
            place: replace(count, background=background, channels=(lane.channel + 1,))
            for place, (lane, count) in enumerate(zip(lanes, counted, strict=True))
            if (background := lane.health.judge(talk=count.talkers > 0))
        }
        if not counts:
            raise NoSignal
        count = intake.likeness.choose(counts) if intake.likeness and lanes[1:] else counts[0]
        if not intake.finder:
            missing = bool(self._microphone.geometry_mm)
            return replace(count, array_fault=ArrayFault.MISSING) if missing else count
        fault = intake.finder.fault()
        hissing = {each.background.bare_hiss for each in counts.values()}
        if len(lanes) == 1:
            fault = ArrayFault.COPIES
        elif len(counts) < len(lanes) or (count.talkers and len(hissing) > 1):
            fault = ArrayFault.DEAD
        directions = intake.finder.directions()
        return replace(count, array_fault=fault, directions=directions if count.talkers else ())

    def _intake_for(self, audio_format: Format) -> Intake:
        self._check_locked(self._vault)
        if self._intake is None or self._intake.format != audio_format:
            self._intake = None  # give back the old one's share of the lock limit first
            self._intake = Intake(
                audio_format, self.stopwatch, self._microphone, self._check_locked
            )
        return self._intake
