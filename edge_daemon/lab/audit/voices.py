"""Can a voice be recognised? Train verifiers under a condition, then attack it."""

import pickle
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from random import Random

import numpy as np

from edge_daemon.array_types import Doubles, Flags, Floats
from edge_daemon.lab.audit import detection
from edge_daemon.lab.audit.costs import Bill
from edge_daemon.lab.audit.material import AuditMaterial, narrow_band, stolen
from edge_daemon.lab.audit.plan import Evidence, Finding, Size, seeded
from edge_daemon.lab.audit.trials import Speakers, Tests, training_set
from edge_daemon.lab.audit.verifier import Maker, Verifier

FAR = "far microphone"
_TIMED_WINDOWS = 5

Scores = dict[str, Doubles]


@dataclass(frozen=True)
class Attackers:
    makers: Mapping[str, Maker]
    fusions: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # They are given clear audio, to put through the product's own ear.
    behind_the_ear: bool = False
    microphone: Callable[[Floats], Floats] = np.asarray


class VoiceAttack:
    """Several verifiers under one condition. All of them get the same trials."""

    def __init__(
        self, attackers: Attackers, material: AuditMaterial, size: Size, seed: int, condition: str
    ) -> None:
        self.evidence = Evidence()
        self._attackers, self._material, self._size = attackers, material, size
        self._seed, self._condition = seed, condition
        self._given = "clear" if attackers.behind_the_ear else condition
        self._validation = Speakers(material.validation_voices)
        self._test = Speakers(material.test_voices)
        self._bills = defaultdict[str, Bill](Bill)
        self._systems: dict[str, Verifier] = {}
        rng = seeded(seed, "training")
        training = training_set(rng, material, self._given, attackers.microphone)
        for name, make in attackers.makers.items():
            with self._bills[name].running():
                self._systems[name] = make(seeded(seed, name), training, size)
        self._rehearsal_enrolled = self._embed(self._validation.enrolments(), "enrolment")
        self._enrolled = self._embed(self._test.enrolments(), "enrolment")
        self._rehearsal, self._usual = self._tests(talkers=1)

    def attack(self) -> str:
        """Returns the single system that did best on validation speakers."""
        enrolments = {"shredded": (self._rehearsal_enrolled, self._enrolled)}
        if self._given != "clear":
            rehearsed, real = (
                self._embed(speakers.enrolments(), "enrolment", "clear")
                for speakers in (self._validation, self._test)
            )
            enrolments["clear"] = rehearsed, real
        known, usual = self._try(self._rehearsal, self._usual, enrolments)
        for name, some in usual.items():
            curve = detection.error_curve(some[self._usual.present], some[~self._usual.present])
            self.evidence.curves[self._condition, name] = curve
        for sex, members in self._material.test_sexes.items():
            theirs = members[:, None] & self._usual.present[members].any(axis=0)
            self._report(usual, self._usual, variation=sex, among=theirs)
        for talkers in (2, 3):
            self._try(*self._tests(talkers), enrolments)
        far = self._far(self._rehearsal, "validation"), self._far(self._usual, "test")
        self._try(*far, {"shredded": enrolments["shredded"]}, FAR)
        present = self._rehearsal.present
        return min(
            known, key=lambda n: detection.equal_error_rate(known[n][present], known[n][~present])
        )

    def vary(self, name: str) -> None:
        """One thing at a time, for one system."""
        self._systems = {name: self._systems[name]}
        tested = self._embed(self._usual.audio, "usual")
        for seconds in (5, 10, 20, 30):
            scores = self._compare(self._embed(self._test.enrolments(seconds), "varied"), tested)
            self._report(scores, self._usual, variation=f"enrolment {seconds} s")
        for seconds in (1, 2, 5, 10, 15):
            tests = self._test.tests(
                seeded(self._seed, "varied"), self._size.test_windows, 1, seconds
            )
            scores = self._compare(self._enrolled, self._embed(tests.audio, "varied"))
            self._report(scores, tests, variation=f"test {seconds} s")
        # Flattening turns an empty band into loud noise, so an attacker would train for 8 kHz.
        attackers = Attackers({name: self._attackers.makers[name]}, microphone=narrow_band)
        narrow = VoiceAttack(attackers, self._material, self._size, self._seed, self._condition)
        scores = narrow._compare(narrow._enrolled, narrow._embed(self._usual.audio, "usual"))
        self._report(scores, self._usual, variation="8 kHz")

    def _tests(self, talkers: int) -> tuple[Tests, Tests]:
        rng, each = seeded(self._seed, f"{talkers} talkers"), self._size.test_windows
        each = each if talkers == 1 else max(each // 2, 1)
        return self._validation.tests(rng, 1, talkers), self._test.tests(rng, each, talkers)

    def _far(self, tests: Tests, split: str) -> Tests:
        rng = seeded(self._seed, FAR)
        return replace(tests, audio=[self._material.far(rng, near, split) for near in tests.audio])

    def _try(
        self,
        rehearsal: Tests,
        real: Tests,
        enrolments: dict[str, tuple[Scores, Scores]],
        variation: str = "",
    ) -> tuple[Scores, Scores]:
        """Calibrate and fuse on validation speakers, then report on test speakers.

        Returns the scores of both, with the first kind of enrolment.
        """
        rehearsed, tested = (self._embed(tests.audio, "usual") for tests in (rehearsal, real))
        members = {**{name: (name,) for name in self._systems}, **self._attackers.fusions}
        results = []
        for kind, (rehearsal_enrolled, enrolled) in enrolments.items():
            known, raw = (
                self._compare(rehearsal_enrolled, rehearsed),
                self._compare(enrolled, tested),
            )
            scores = {
                name: detection.Calibration.fit(_stacked(known, some), rehearsal.present)(
                    _stacked(raw, some)
                )
                for name, some in members.items()
            }
            self._report(scores, real, kind, variation)
            results.append((known, scores))
        return results[0]

    def _steal(self, audio: list[Floats], purpose: str, condition: str = "") -> list[Floats]:
        random, heard = Random(f"{self._seed} {purpose}"), map(self._attackers.microphone, audio)
        return [stolen(some, condition or self._given, random) for some in heard]

    def _embed(self, audio: list[Floats], purpose: str, condition: str = "") -> Scores:
        clips, vectors = self._steal(audio, purpose, condition), {}
        for name, system in self._systems.items():
            with self._bills[name].running():
                vectors[name] = system.embed(clips)
        return vectors

    def _compare(self, enrolled: Scores, tested: Scores) -> Scores:
        scores = {}
        for name, system in self._systems.items():
            with self._bills[name].running():
                scores[name] = system.compare(enrolled[name], tested[name])
        return scores

    def _report(
        self,
        scores: Scores,
        tests: Tests,
        enrolment: str = "shredded",
        variation: str = "",
        among: Flags | bool = True,
    ) -> None:
        """`among` picks the trials. A variation is reported by its EER alone."""
        targets, impostors = tests.present & among, ~tests.present & among
        if not 0 < targets.sum() <= impostors.sum():
            return
        details = {"enrolment": "clear" if self._condition == "clear" else enrolment}
        details |= {"variation": variation} if variation else {}
        talkers = int(tests.present[:, 0].sum())
        for name, some in scores.items():
            rng = seeded(self._seed, "impostors")
            metrics = detection.balanced_metrics(rng, some[targets], some[impostors])
            for metric in ["eer"] if variation else metrics:
                mean, spread = metrics[metric]
                more = {**details, "std": round(spread, 4)}
                finding = Finding(name, self._condition, talkers, metric, mean, details=more)
                self.evidence.findings.append(finding)

    def report_costs(self) -> None:
        windows = self._steal(self._usual.audio[:_TIMED_WINDOWS], "timed")
        for name, system in self._systems.items():
            times_s, bill = [], self._bills[name]
            for window in windows:
                started = time.process_time()
                system.compare(self._enrolled[name], system.embed([window]))
                times_s.append(time.process_time() - started)
            costs = {
                "latency_ms": 1000 * float(np.median(times_s)),
                "cpu_s": bill.cpu_s,
                "memory_mb": bill.memory_mb,
                "disk_kb": getattr(system, "size_kb", 0) or len(pickle.dumps(system)) / 1024,
                "energy_wh": bill.energy_wh,
            }
            for metric, value in costs.items():
                note = bill.energy_note if metric == "energy_wh" else {}
                self.evidence.findings.append(
                    Finding(name, self._condition, 1, metric, value, details=note)
                )


def _stacked(scores: Scores, names: tuple[str, ...]) -> Doubles:
    return np.stack([scores[name] for name in names], axis=-1)
