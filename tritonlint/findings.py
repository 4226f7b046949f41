"""The results of a lint, as users of the library and every output format see them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from tritonlint.places import Edit, Place
from tritonlint.settings import SEVERITIES, Severity


@dataclass(frozen=True)
class Related:
    """Another place that bears on a finding."""

    path: str
    line: int | None
    column: int | None
    message: str
    _place: Place | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True)
class Fix:
    """What `--fix` would do about a finding; an unsafe fix also needs `--unsafe-fixes`."""

    safety: Literal["safe", "unsafe"]
    description: str
    _edits: tuple[Edit, ...] = field(default=(), repr=False, compare=False)


@dataclass(frozen=True)
class Finding:
    """One fault. Lines and columns count characters from 1, and are None for a whole file or directory."""

    rule: str
    severity: Severity
    message: str
    help: str
    model: str | None
    path: str
    line: int | None
    column: int | None
    end_line: int | None
    end_column: int | None
    related: tuple[Related, ...] = ()
    fix: Fix | None = None
    _place: Place | None = field(default=None, repr=False, compare=False)
    _gap: str | None = field(default=None, repr=False, compare=False)
    _config_path: str | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True)
class Summary:
    """`cross_checked` counts the models that were compared with their artifact or its lock, and their ensembles."""

    models: int
    cross_checked: int
    errors: int
    warnings: int
    notes: int


@dataclass(frozen=True)
class SmokeResult:
    """What came of sending requests to one version of a model."""

    model: str
    version: str | None
    verdict: Literal["passed", "failed", "untried"]
    server: str
    device: str | None
    reason: str | None
    latency_ms: float | None = None


@dataclass(frozen=True)
class Report:
    """Everything that a run found.

    Attributes:
        findings: In a stable order: by path, then by position.
        summary: The counts.
        exit_status: What the command would exit with: 0, 1 for findings, 2 if the run is not to be trusted.
        triton_version: The release that the models were judged against.
        fixed: The findings that fixes removed.
        diff: The fixes as a unified diff.
        smoke: The verdicts, or None if no server was asked.
    """

    findings: tuple[Finding, ...]
    summary: Summary
    exit_status: int
    triton_version: str
    fixed: tuple[Finding, ...] = ()
    diff: str = ""
    smoke: tuple[SmokeResult, ...] | None = None
    _withheld: int = field(default=0, repr=False, compare=False)
    _baselined: int = field(default=0, repr=False, compare=False)


def reaches(severity: Severity, threshold: Severity) -> bool:
    return SEVERITIES.index(severity) <= SEVERITIES.index(threshold)
