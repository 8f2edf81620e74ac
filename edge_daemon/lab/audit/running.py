"""Run the chosen attacks, spread over the machine's cores."""

import logging
import multiprocessing
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

from edge_daemon.ear.counter import Counter
from edge_daemon.lab.audit.inside_words import attack_words_inside
from edge_daemon.lab.audit.insides import OpenedCounter, counter_attackers
from edge_daemon.lab.audit.material import AuditMaterial
from edge_daemon.lab.audit.plan import FUSION, Evidence, Size, seeded
from edge_daemon.lab.audit.quiet_work import attack_quiet_work
from edge_daemon.lab.audit.verifiers import FUSIONS, VERIFIERS
from edge_daemon.lab.audit.verifiers.onnx_encoder import named_encoders
from edge_daemon.lab.audit.voices import Attackers, VoiceAttack
from edge_daemon.lab.audit.watching.attack import attack_sensor
from edge_daemon.lab.audit.words import attack_words
from edge_daemon.lab.corpus import Corpus
from edge_daemon.lab.shredding import CONDITIONS

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Audit:
    corpus: Corpus
    size: Size
    seed: int
    groups: list[str]
    whisper: str
    encoders: list[Path]
    counter: Path | None


@dataclass(frozen=True)
class _Job:
    group: str
    name: str
    work: Callable[[], Evidence]


# Forked workers inherit the jobs, and so the decoded speech, through this name instead of a pickle.
_jobs: list[_Job] = []


def run_audit(audit: Audit, workers: int) -> Evidence:
    torch.set_num_threads(1)
    threadpool_limits(1)
    # Refuse a bad model now, not after minutes of work.
    (OpenedCounter if "counter" in audit.groups else Counter)(audit.counter)
    makers = VERIFIERS | named_encoders(audit.encoders)
    attackers = Attackers(makers, {**FUSIONS, FUSION: tuple(makers)})
    training_speakers = audit.size.training_speakers * (audit.groups != ["sensor"])
    material = AuditMaterial(audit.corpus, training_speakers, audit.size.test_speakers)
    _jobs[:] = [job for job in _every_job(audit, material, attackers) if job.group in audit.groups]
    log.info("Loading took %.0f s of CPU.", _cpu_s())
    whole = Evidence()
    with multiprocessing.get_context("fork").Pool(workers, maxtasksperchild=1) as pool:
        for part in pool.imap(_run, range(len(_jobs))):
            whole.findings += part.findings
            whole.curves |= part.curves
    return whole


def _every_job(audit: Audit, material: AuditMaterial, attackers: Attackers) -> list[_Job]:
    """The longest come first, so that the workers finish together."""
    size, seed, model = audit.size, audit.seed, audit.counter

    def voices(condition: str) -> Evidence:
        attack = VoiceAttack(attackers, material, size, seed, condition)
        strongest = attack.attack()
        attack.report_costs()
        if condition == "default":
            attack.vary(strongest)
        return attack.evidence

    def voices_inside() -> Evidence:
        attack = VoiceAttack(counter_attackers(model), material, size, seed, "default")
        attack.attack()
        return attack.evidence

    def words() -> Evidence:
        return Evidence([*attack_words(material, size, seed, audit.whisper)])

    def words_inside() -> Evidence:
        opened = OpenedCounter(model)
        return Evidence([*attack_words_inside(opened, material, size, seed, audit.whisper)])

    def quiet_work() -> Evidence:
        rng = seeded(seed, "quiet work")
        return Evidence([*attack_quiet_work(rng, audit.corpus, size.work_windows, model)])

    def sensor() -> Evidence:
        rng = seeded(seed, "sensor")
        return Evidence([*attack_sensor(rng, material.test_voices, size.periods, model)])

    return [
        *(_Job("voices", f"voices, {c}", partial(voices, c)) for c in reversed(CONDITIONS)),
        _Job("words", "words", words),
        _Job("sensor", "sensor", sensor),
        _Job("counter", "counter, words", words_inside),
        _Job("counter", "counter, voices", voices_inside),
        _Job("counter", "counter, quiet work", quiet_work),
    ]


def _run(place: int) -> Evidence:
    torch.set_flush_denormal(True)
    job = _jobs[place]
    evidence = job.work()
    log.info("Done: %s, in %.0f s of CPU.", job.name, _cpu_s())
    return replace(evidence, findings=[replace(f, group=job.group) for f in evidence.findings])


def _cpu_s() -> float:
    """This process's, and that of the children it has waited for."""
    return sum(os.times()[:4])
