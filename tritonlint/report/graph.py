"""An ensemble as a graph: step by step for the terminal, and as Mermaid."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from tritonlint.artifacts.signature import show_dims
from tritonlint.errors import Unknown
from tritonlint.findings import Finding
from tritonlint.report import Style
from tritonlint.report.inspection import heading, rules_inside, shown
from tritonlint.report.paint import paint, wrapped
from tritonlint.repository.model import Model
from tritonlint.repository.pipeline import End, Step, pipeline
from tritonlint.wording import printable, series


def _typed(end: End) -> str:
    with suppress(Unknown):
        return f"{end.known['data_type'].text.removeprefix('TYPE_')} {show_dims(end.dims, end.max_batch_size > 0)}"
    return "?"


def _faults(end: End, findings: Sequence[Finding]) -> list[str]:
    return rules_inside(end.entry or end.known, findings)


def _own_ends(model: Model, side: str) -> list[End]:
    return [end for ends in pipeline(model).ends.values() for end in ends if end.step is None and end.side == side]


def _in_order(model: Model) -> list[Step]:
    graph = pipeline(model)
    return list(dict.fromkeys([*graph.order, *graph.steps]))


def describe_ensemble(model: Model, findings: Sequence[Finding], style: Style) -> Iterator[str]:
    def line(lead: str, text: str, end: End) -> str:
        faults = _faults(end, findings)
        return wrapped(lead, f"{text}  {_typed(end)}", len(lead) + 2, style, "blue") + (
            paint(f"  ≠ {series(faults)}", "bold red", style) if faults else ""
        )

    yield heading(model, model.config, style)
    yield from (line("input   ", end.tensor, end) for end in _own_ends(model, "input"))
    for step in _in_order(model):
        yield paint("  ▼", "blue", style)
        yield wrapped(
            "┌ ",
            shown(step.node["model_name"]) + ("" if step.model else " (not in the repository)"),
            2,
            style,
            "blue",
            "bold",
        )
        for end in (*step.reads, *step.writes):
            key = shown(end.entry["key"]) if end.entry else "?"
            yield (
                line("│ ", f"{end.tensor} ─▶ {key}", end)
                if end.side == "input"
                else line("└ " if end is step.writes[-1] else "├ ", f"{key} ─▶ {end.tensor}", end)
            )
    yield paint("  ▼", "blue", style)
    yield from (line("output  ", end.tensor, end) for end in _own_ends(model, "output"))


def _label(text: str) -> str:
    """Mermaid's numeric entities for everything that its syntax or HTML could act on."""
    return '"' + re.sub(r"[^\w ,.-]", lambda match: f"#{ord(match.group())};", printable(text)) + '"'


def mermaid(model: Model, findings: Sequence[Finding]) -> Iterator[str]:
    graph, steps = pipeline(model), {step: f"step{index}" for index, step in enumerate(_in_order(model))}
    own = {
        id(end): f"{side}{index}" for side in ("input", "output") for index, end in enumerate(_own_ends(model, side))
    }
    yield "flowchart LR"
    for side in ("input", "output"):
        yield from (f"  {own[id(end)]}([{_label(end.tensor)}])" for end in _own_ends(model, side))
    yield from (f"  {name}[{_label(shown(step.node['model_name']))}]" for step, name in steps.items())
    for tensor, readers in graph.readers.items():
        for writer, reader in ((writer, reader) for writer in graph.writers.get(tensor, ()) for reader in readers):
            source, target = (steps[end.step] if end.step else own[id(end)] for end in (writer, reader))
            faults = list(dict.fromkeys(_faults(writer, findings) + _faults(reader, findings)))
            label = _label(f"{tensor} {_typed(writer)}" + (f" - {series(faults)}" if faults else ""))
            yield f"  {source} {'-.->' if faults else '-->'}|{label}| {target}"
