"""The audit's findings in a few plain sentences."""

from typing import Any

from edge_daemon.lab.audit.plan import UNPROTECTED, Finding
from edge_daemon.lab.audit.quiet_work import CHOICES


def select(findings: list[Finding], **wanted: Any) -> list[Finding]:
    """By the fields of their lines. None asks for a field's absence."""
    lines = ((finding, finding.as_line()) for finding in findings)
    return [f for f, line in lines if all(line.get(key) == wanted[key] for key in wanted)]


def summary(findings: list[Finding]) -> list[str]:
    """A paragraph for each group that ran."""

    def least(group: str, metric: str, condition: str = "default", **more: Any) -> float:
        wanted = {"talkers": 1, "order_given": False, "variation": None} | more
        some = select(findings, group=group, metric=metric, condition=condition, **wanted)
        return min(finding.value or 0 for finding in some)

    def words() -> str:
        return (
            "Words. With one talker, the best attack on hushcount's shreds got "
            f"{least('words', 'mer'):.0%} of the words wrong. On clear audio it was "
            f"{least('words', 'mer', 'clear'):.0%}, and on the paper's shredding "
            f"{least('words', 'mer', 'paper'):.0%}. Told the true order, which is never kept, it "
            f"got {least('words', 'mer', order_given=True):.0%} wrong."
        )

    def voices() -> str:
        error = least("voices", "eer")
        verdict = "still identify a voice" if error < 0.3 else "were hard to identify in this run"
        return (
            f"Voices. Shreds {verdict}: the best verifier erred in {error:.1%} of trials, against "
            f"{least('voices', 'eer', 'clear'):.1%} on clear audio. Guessing errs in 50%. Voices "
            "are protected only because shreds never leave the ear and are wiped at once."
        )

    def counter() -> str:
        frames, pooled, record, counts = (
            least("counter", "eer", attack=attack)
            for attack in ("frame_embeddings", "pooled_vector", "ear_record", "published_counts")
        )
        typed, overheard = (
            least("counter", "accuracy", talkers=0, variation="which password", attack=attack)
            for attack in ("somebody", "clear_audio")
        )
        return (
            f"Further in. From the counter's frame embeddings, {least('counter', 'mer'):.0%} of "
            f"the words were wrong, and a verifier erred in {frames:.1%} of trials. On its pooled "
            f"vector the error was {pooled:.1%}, on the records that leave the ear {record:.1%}, "
            f"and on the published counts {counts:.1%}. From the sign of somebody, an attacker "
            f"told which of {CHOICES} passwords was typed in {typed:.0%} of windows, against "
            f"{overheard:.0%} from clear audio."
        )

    def sensor() -> str:
        log, traffic, bare_log, bare_traffic = (
            least("sensor", "occupancy_auc", condition, attack=attack)
            for condition in ("default", UNPROTECTED)
            for attack in ("resource_log", "traffic")
        )
        return (
            "From outside. A classifier told an occupied minute from a vacant one with an AUC of "
            f"{log:.2f} by the resource log, and {traffic:.2f} by the encrypted traffic. Guessing "
            f"has 0.5. With the protections off it had {bare_log:.2f} and {bare_traffic:.2f}."
        )

    ran = {finding.group for finding in findings}
    return [group() for group in (words, voices, counter, sensor) if group.__name__ in ran]
