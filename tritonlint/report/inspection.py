"""A model's effective config beside its artifact's signature."""

from __future__ import annotations

import os
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress

from tritonlint.engine.findings import Finding, Related
from tritonlint.errors import Unknown
from tritonlint.pbtxt.tree import Node
from tritonlint.report import Style
from tritonlint.report.paint import paint, table, wrapped
from tritonlint.repository.model import Model
from tritonlint.repository.served import Version
from tritonlint.storage.files import relative_path
from tritonlint.tensors.signature import Tensor, show_dims, show_shape
from tritonlint.triton.ports import Port, input_ports, output_ports
from tritonlint.wording import series

_MARK = "≠"


def shown(node: Node) -> str:
    return "?" if node.hidden else str(node.scalar)


def declared_shape(config: Node, port: Port) -> str:
    try:
        return show_dims(port.shape or (), config["max_batch_size"].number > 0)
    except Unknown:
        return "?"


def heading(model: Model, config: Node, style: Style, version: Version | None = None) -> str:
    facts = []
    with suppress(Unknown):
        facts.append(model.backend)
        if version is not None:
            facts.append(version.artifact_name + (" (as locked)" if version.from_lock else ""))
    limit = config["max_batch_size"]
    facts.append(f"max_batch_size {shown(limit)}" + (" (auto-completed)" if limit.value and not limit.written else ""))
    facts += [name for name in ("dynamic_batching", "sequence_batching") if name in config.fields]
    return wrapped(model.name, f": {', '.join(facts)}", 2, style, "bold")


def describe_model(model: Model, marks: Marks, style: Style) -> Iterator[str]:
    versions: list[Version | None] = [None]
    with suppress(Unknown):
        versions = [*model.versions] or versions
    for version in versions:
        config = model.effective
        with suppress(Unknown):
            config = version.config if version else config
        yield heading(model, config, style, version)
        rows = list(_rows(config, version, marks))
        colors = {row[-1]: "bold red" for row in rows if row[-1]}
        yield table(("", "Tensor", "Config", "Artifact", ""), rows, style, colors) if rows else "No tensors are known."
        if version is None or version.signature is None:
            yield wrapped("", f"Not compared: {_obstacle(version)}.", 2, style)
        if any(row[0].endswith("*") for row in rows):
            yield paint("* added by auto-complete", "dim", style)


def _obstacle(version: Version | None) -> str:
    if version is not None and version.reading.damage is not None:
        return version.reading.damage.message
    return (version and version.reading.unchecked) or "the artifact is absent"


def _rows(config: Node, version: Version | None, marks: Marks) -> Iterator[tuple[str, ...]]:
    signature = version.signature if version else None
    pairs = []
    with suppress(Unknown):
        pairs = version.pairing.pairs if version else []
    for side, ports in (("input", input_ports(config)), ("output", output_ports(config))):
        met = []
        for port in ports:
            tensor = next((tensor for other, tensor in pairs if other.name_node is port.name_node), None)
            met.append(tensor)
            dtype = "?"
            with suppress(Unknown):
                dtype = port.dtype.removeprefix("TYPE_")
            theirs = _artifact_side(tensor, shown(port.name_node)) if tensor else "-"
            role = port.role + "*" * (not port.node.written)
            yield (
                role,
                shown(port.name_node),
                f"{dtype} {declared_shape(config, port)}",
                theirs,
                _differences(port, marks),
            )
        for index, tensor in enumerate(
            (signature.inputs if side == "input" else signature.outputs) if signature else ()
        ):
            if not any(other is not None and (other is tensor or other.name == tensor.name) for other in met):
                missing = f"{_MARK} missing-input" if side == "input" and not tensor.optional else ""
                yield side, tensor.name or f"#{index}", "-", _artifact_side(tensor, tensor.name), missing


def _artifact_side(tensor: Tensor, name: str | None) -> str:
    shape = tensor.shape if tensor.shape is not None else tensor.declared
    dtypes = "|".join(dtype.removeprefix("TYPE_") for dtype in tensor.dtypes[:2]) or "?"
    alias = f" as {tensor.name}" if tensor.name not in (None, name) else ""
    return f"{dtypes} {'?' if shape is None else show_shape(shape, tensor.extra_axes)}{alias}"


def _differences(port: Port, marks: Marks) -> str:
    rules = marks.inside(port.node)
    return f"{_MARK} {series(rules)}" if rules else ""


class Marks:
    """Where in a model's config its errors and warnings point."""

    def __init__(self, model: Model, findings: Sequence[Finding]) -> None:
        source = model.document.source
        path = relative_path(source.file.path, os.getcwd())
        places: list[tuple[Finding | Related, str]] = [
            (each, each.rule) for each in findings if each.severity != "note"
        ]
        places += [(other, each.rule) for each in findings if each.severity != "note" for other in each.related]
        self.marks = sorted(
            (source.offset(p.line, p.column or 1), rule) for p, rule in places if p.path == path and p.line
        )

    def inside(self, node: Node) -> list[str]:
        """The rules that point into a block."""
        first, last = (bisect_left(self.marks, (offset,)) for offset in (node.key, node.end))
        return list(dict.fromkeys(rule for _, rule in self.marks[first:last]))
