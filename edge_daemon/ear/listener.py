"""Hear one window and count it. Samples and features exist only inside `Listener.count`."""

from random import Random

from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.count import Count
from edge_daemon.ear.counter import Counter
from edge_daemon.ear.hardening import refuse_if_swappable
from edge_daemon.ear.intake import Intake
from edge_daemon.ear.memory import Vault, unbuffered_arithmetic
from edge_daemon.ear.source import Format, NoSignal, Source
from edge_daemon.stopwatch import Stopwatch

_NO_SIGNAL = "The input is digital silence. Check that the microphone is not muted or broken."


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
        self._must_lock = must_lock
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
                window = intake.window(source, window_s, random)
            finally:
                with stage("capture"):
                    source.end_window()
            if not window.live_share:
                raise NoSignal(_NO_SIGNAL)
            with stage("features"):
                features = self._extract(window.shreds)
            with stage("network"):
                count = self._counter(features)
        finally:
            with stage("wipe"):
                self.wipe()
        # A noise gate lets talk through between silences; clicks on a dead line prove nothing.
        if window.live_share < 0.5 and not count.talkers:
            raise NoSignal(_NO_SIGNAL)
        return count

    def wipe(self) -> None:
        self._vault.wipe()
        if self._intake:
            self._intake.vault.wipe()

    def _intake_for(self, audio_format: Format) -> Intake:
        if self._intake is None or self._intake.format != audio_format:
            self._intake = None  # give back the old one's share of the lock limit first
            self._intake = Intake(audio_format, self.stopwatch)
        self._check_locked(self._vault)
        self._check_locked(self._intake.vault)
        return self._intake

    def _check_locked(self, vault: Vault) -> None:
        if self._must_lock:
            refuse_if_swappable(vault)
