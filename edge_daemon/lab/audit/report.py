"""The audit as one self-contained HTML page: a plain summary, then the evidence."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from scipy.stats import norm

from edge_daemon import __version__
from edge_daemon.lab.audit.plan import FUSION, Evidence, Finding
from edge_daemon.lab.audit.summary import select, summary
from edge_daemon.lab.shredding import CONDITIONS

_PAPER_MER = {1: (0.13, 0.94, 0.95), 2: (0.88, 0.97, 0.98), 3: (0.97, 0.98, 0.98)}
_PAPER_EER = (0.097, 0.103, 0.115)
_COSTS = ("latency_ms", "cpu_s", "memory_mb", "disk_kb", "energy_wh")
_STYLE = (
    "body{font:16px/1.5 sans-serif;max-width:62em;margin:2em auto;padding:0 1em}img{max-width:100%}"
    "table{border-collapse:collapse;margin:1em 0;font-size:14px}"
    "td,th{border-bottom:1px solid #ccc;padding:.2em .8em;text-align:left}"
)


def html_report(evidence: Evidence, size: str) -> str:
    parts = [
        f"<!doctype html><html lang=en><meta charset=utf-8><title>hushcount privacy audit</title>"
        f"<style>{_STYLE}</style><h1>hushcount privacy audit</h1>",
        *map(_paragraph, summary(evidence.findings)),
        _paragraph(
            f"A {size} run of hushcount {__version__}. The attacker has the source code. "
            "Conditions: clear audio; the shredding of Williams, Yazdanpanah and Stein (ICASSP "
            "2023), 'shuffled' and, with half reversed, 'paper'; and hushcount's 'default'. "
            "A stronger attacker may do better."
        ),
    ]
    if words := select(evidence.findings, group="words"):
        parts += _words(words)
    if voices := select(evidence.findings, group="voices"):
        parts += _voices(voices, _det_plot(evidence))
    if counter := select(evidence.findings, group="counter"):
        parts += _counter(counter)
    if sensor := select(evidence.findings, group="sensor"):
        parts += _sensor(sensor)
    return "\n".join(parts) + "</html>\n"


def _words(findings: list[Finding]) -> list[str]:
    parts = [
        "<h2>Words</h2>",
        _paragraph("Match error rate: 0 is every word right, 1 is none."),
        _image(_words_plot(findings), "Lowest match error rate under each condition"),
    ]
    for talkers, theirs in _PAPER_MER.items():
        if some := select(findings, talkers=talkers, metric="mer"):
            heading = f"<h3>Talkers: {talkers} (mixtures: {some[0].details['utterances']})</h3>"
            parts += [heading, _by_condition(some, [["as published in the paper", *theirs, "-"]])]
    joins = select(findings, talkers=1, metric="joins_restored")
    return [*parts, "<h3>Share of true joins restored, one talker</h3>", _by_condition(joins)]


def _voices(findings: list[Finding], curves: Figure) -> list[str]:
    parts = [
        "<h2>Voices</h2>",
        _paragraph(
            "Equal error rate / minimum cost / actual cost (target prior 0.05): means over ten "
            "balanced draws of trials. Enrolment and test often share a recording session, which "
            f"helps the attacker. The paper's one-talker EER with ECAPA: {_PAPER_EER}."
        ),
        _image(curves, "DET curves for one talker"),
    ]
    for talkers in (1, 2, 3):
        usual = select(findings, talkers=talkers, variation=None)
        for enrolment in ("shredded", "clear"):
            some = [
                f
                for f in usual
                if f.metric not in _COSTS
                and (f.details["enrolment"] == enrolment or f.condition == "clear")
            ]
            parts += [f"<h3>Talkers: {talkers}; enrolment {enrolment}</h3>", _by_condition(some)]
    varied = [f for f in findings if "variation" in f.details]
    for_all = dict.fromkeys(f.details["variation"] for f in select(varied, attack=FUSION))
    for variation in for_all:
        some = select(varied, variation=variation)
        parts += [f"<h3>Equal error rate: {variation}</h3>", _by_condition(some)]
    costs, energy = select(findings, condition="default"), select(findings, metric="energy_wh")
    return [
        *parts,
        "<h3>Equal error rate of the strongest system on the default shreds</h3>",
        _by_variation([f for f in varied if f.details["variation"] not in for_all]),
        "<h3>What each system costs, on the default shreds</h3>",
        _paragraph(
            "Latency is the CPU time to score one window. The rest is training and all scoring. "
            "The background model is booked to gmm_ubm, though five more systems use it. "
            f"Energy: {''.join(energy[0].details.values())}."
        ),
        _pivot(
            [f for f in costs if f.metric in _COSTS],
            [f.metric for f in costs if f.metric in _COSTS],
        ),
    ]


def _counter(findings: list[Finding]) -> list[str]:
    words = [f for f in findings if f.metric in ("mer", "joins_restored")]
    work = select(findings, metric="accuracy")
    return [
        "<h2>The counter's insides, and the ear's records</h2>",
        _pivot(words, [f.metric for f in words]),
        "<h3>Equal error rate, one talker</h3>",
        _by_variation(select(findings, metric="eer", talkers=1)),
        "<h3>Quiet work: the share of windows in which the attacker was right</h3>",
        _pivot(work, [f"{f.details['variation']} (chance: {f.details['chance']})" for f in work]),
    ]


def _sensor(findings: list[Finding]) -> list[str]:
    parts = [
        "<h2>The resource log, and encrypted traffic</h2>",
        _paragraph(
            "Area under the ROC curve on held-out periods: 0.5 is guessing, 1 is certainty."
        ),
    ]
    for metric in dict.fromkeys(f.metric for f in findings):
        some = select(findings, metric=metric)
        columns = [f.details.get("variation", f.condition) for f in some]
        parts += [f"<h3>{metric}</h3>", _pivot(some, columns)]
    return parts


def _by_condition(findings: list[Finding], more: Iterable[Sequence[object]] = ()) -> str:
    return _pivot(findings, [f.condition for f in findings], CONDITIONS, more)


def _by_variation(findings: list[Finding]) -> str:
    return _pivot(findings, [f.details.get("variation", "as usual") for f in findings])


def _pivot(
    findings: list[Finding],
    columns: list[str],
    order: Iterable[str] = (),
    more: Iterable[Sequence[object]] = (),
) -> str:
    """A row for each attack. `columns` says where each finding goes."""
    header = list(dict.fromkeys([*order, *columns]))
    cells: dict[str, dict[str, list[str]]] = {f.attack: {c: [] for c in header} for f in findings}
    for finding, column in zip(findings, columns, strict=True):
        if finding.value is not None:
            digits = ".0f" if finding.value >= 100 else ".3g"
            cells[finding.attack][column].append(format(finding.value, digits))
    rows = [[name, *(" / ".join(c) or "-" for c in row.values())] for name, row in cells.items()]
    return _table(["attack", *header], [*rows, *more])


def _table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    def row(tag: str, cells: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    return f"<table>{row('th', header)}{''.join(row('td', cells) for cells in rows)}</table>"


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _image(figure: Figure, description: str) -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=90)
    encoded = base64.b64encode(png.getvalue()).decode()
    return f'<img alt="{description}" src="data:image/png;base64,{encoded}">'


def _words_plot(findings: list[Finding]) -> Figure:
    figure = Figure(figsize=(7, 3), layout="constrained")
    axes = figure.subplots()
    for shift, given, label in ((-0.2, False, "best attack"), (0.2, True, "true order given")):
        some = select(findings, metric="mer", talkers=1, order_given=given)
        lowest = [min(f.value or 0 for f in select(some, condition=c)) for c in CONDITIONS]
        axes.bar_label(
            axes.bar(np.arange(len(lowest)) + shift, lowest, 0.4, label=label), fmt="%.2f"
        )
    axes.set_xticks(range(len(CONDITIONS)), list(CONDITIONS))
    axes.set(ylabel="match error rate, one talker", ylim=(0, 1.1))
    axes.legend(loc="upper left")
    return figure


def _det_plot(evidence: Evidence) -> Figure:
    figure = Figure(figsize=(11, 8), layout="constrained")
    names = list(dict.fromkeys(name for _, name in evidence.curves if name != FUSION))
    percents = np.array([0.2, 1, 5, 20, 50])
    ticks = norm.ppf(percents / 100)
    panels = figure.subplots(2, 2).ravel()
    for axes, shown in zip(panels, CONDITIONS, strict=True):
        for (condition, name), rates in evidence.curves.items():
            if condition == shown:
                place = names.index(name) if name in names else 0
                colour = "black" if name == FUSION else colormaps["tab20"](place % 20)
                deviates = norm.ppf(np.clip(rates, 1e-4, 1 - 1e-4))
                axes.plot(*deviates, color=colour, label=name.replace("$", ""))
        axes.set(
            title=shown,
            xlabel="false alarms (%)",
            ylabel="misses (%)",
            xlim=(-3, 0.5),
            ylim=(-3, 0.5),
        )
        axes.set_xticks(ticks, [f"{percent:g}" for percent in percents])
        axes.set_yticks(ticks, [f"{percent:g}" for percent in percents])
    figure.legend(*panels[-1].get_legend_handles_labels(), loc="outside right upper")
    return figure
