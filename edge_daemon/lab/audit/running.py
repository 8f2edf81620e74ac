"""Run every attack, spread over the machine's cores."""

import multiprocessing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from edge_daemon.ear.counter import Counter
from edge_daemon.lab.audit.encoders import OnnxEncoder
from edge_daemon.lab.audit.material import Material
from edge_daemon.lab.audit.plan import Size
from edge_daemon.lab.audit.trials import Speakers
from edge_daemon.lab.audit.voices import Evidence, VoiceAttack
from edge_daemon.lab.audit.words import attack_words
from edge_daemon.lab.corpus import Corpus
from edge_daemon.lab.shredding import CONDITIONS

_WORDS = "words"


@dataclass(frozen=True)
class Audit:
    corpus: Corpus
    size: Size
    seed: int
    whisper: str
    encoders: list[Path]
    counter: Path | None


# Forked workers inherit the decoded speech through this name instead of a pickle.
_shared: tuple[Audit, Material, Speakers, Speakers]


def run_audit(audit: Audit, jobs: int) -> Evidence:
    global _shared
    torch.set_num_threads(1)
    # Refuse a bad model now, not after minutes of work.
    Counter(audit.counter)
    for path in audit.encoders:
        OnnxEncoder(path)
    material, speakers = (
        Material(audit.corpus, audit.size.training_speakers),
        audit.size.test_speakers,
    )
    validation = Speakers(material.validation_voices(2 * speakers))
    _shared = audit, material, validation, Speakers(material.test_voices(speakers))
    whole = Evidence()
    with multiprocessing.get_context("fork").Pool(jobs, maxtasksperchild=1) as pool:
        for part in pool.imap(_attack, [_WORDS, *CONDITIONS]):
            whole.findings += part.findings
            whole.curves |= part.curves
            whole.usage |= part.usage
    return whole


def _attack(task: str) -> Evidence:
    audit, material, validation, test = _shared
    torch.manual_seed(audit.seed)
    torch.set_flush_denormal(True)
    rng = np.random.default_rng(audit.seed)
    if task == _WORDS:
        return Evidence(list(attack_words(rng, material, audit.size, audit.whisper)))
    attack = VoiceAttack(rng, material, audit.size, task)
    attack.train(audit.encoders, audit.counter)
    attack.attack(validation, test)
    if task == "default":
        attack.vary(test)
        # Flattening turns an empty band into loud noise, so an attacker would train for 8 kHz.
        narrow = VoiceAttack(rng, material, audit.size, task, narrow=True)
        narrow.train(audit.encoders, audit.counter, only=attack.strongest)
        attack.evidence.findings += narrow.as_variation("8 kHz", validation, test)
    return attack.evidence
