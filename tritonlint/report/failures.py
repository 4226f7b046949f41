"""The server's failures for people: each with its rule, and with its finding where the model is here."""

from collections.abc import Iterator, Sequence
from textwrap import indent
from typing import NamedTuple

from tritonlint import limits
from tritonlint.engine.findings import Finding
from tritonlint.report import Style, inert
from tritonlint.report.explanation import as_cure
from tritonlint.report.paint import paint, wrapped
from tritonlint.report.text import finding_lines
from tritonlint.ruleset.registry import Rule
from tritonlint.triton.failures import Failure, Failures
from tritonlint.wording import count, for_log, series

_LONGEST_MESSAGE = 600


class Explanation(NamedTuple):
    """What is known of one failure.

    Attributes:
        rules: Those that the message stands for; of several, one holds.
        directories: Those here that have the name of a model in the message.
        findings: Theirs of these rules; or else, unless `is_confirmed`, their other errors, or those of these rules in
            any model if the message names none.
        hidden: How many of their findings the settings, comments or a baseline hide.
    """

    failure: Failure
    rules: Sequence[Rule]
    directories: Sequence[str]
    findings: Sequence[Finding]
    is_confirmed: bool
    hidden: int


def render(explanations: Sequence[Explanation], found: Failures, style: Style) -> str:
    """The unexplained come last. No finding or cure is shown twice."""
    shown: set[Finding | Rule] = set()
    blocks = ["\n".join(_block(each, shown, style)) for each in sorted(explanations, key=lambda each: not each.rules)]
    asides = [wrapped("no cause in itself: ", _said(aside), 2, style, "bold") for aside in found.asides]
    summary = wrapped("", _summary(explanations, found.is_cut_short), 0, style, color="bold")
    return inert("\n\n".join([*blocks, "\n".join([*asides, summary])]) + "\n", "text")


def _said(failure: Failure) -> str:
    text = for_log(failure.gist)
    return text if len(text) <= _LONGEST_MESSAGE else f"{text[:_LONGEST_MESSAGE]}…"


def _block(explanation: Explanation, shown: set[Finding | Rule], style: Style) -> Iterator[str]:
    failure, rules, _, findings, is_confirmed, _ = explanation
    lead = f"model {for_log(failure.models[0][:_LONGEST_MESSAGE])}: " if failure.models else "server: "
    yield wrapped(lead, _said(failure), 2, style, "bold magenta")
    if not rules:
        yield wrapped("  not explained: ", "no rule knows this message", 4, style, "bold yellow")
    for index, rule in enumerate(rules):
        label = "or" if index else "rule" if is_confirmed else "usual cause"
        yield wrapped(f"  {label}: {rule.name}: ", rule.summary, 4, style, "bold")
    if rules and not findings and rules[0] not in shown:
        shown.add(rules[0])
        if len(rules) == 1:
            yield indent(as_cure(rules[0].documentation, min(style.width or 100, 100) - 4), "    ")
        else:
            yield wrapped("    ", "`tritonlint explain RULE` shows the cure of each.", 4, style)
    if not is_confirmed and (remark := _remark(explanation)):
        yield wrapped("  here: ", remark, 4, style, "bold")
    inner = style._replace(width=style.width and style.width - 2)
    for finding in findings:
        if finding in shown:
            yield paint(f"  {finding.severity}[{finding.rule}]: see above", "bold", style)
        else:
            yield indent("\n".join(finding_lines(finding, inner)), "  ")
    shown.update(findings)


def _remark(explanation: Explanation) -> str:
    """Why no finding stands for the message."""
    failure, rules, directories, findings, _, hidden = explanation
    where = series(directories)
    if not directories:
        if failure.models:
            return "no model of that name is under the current directory"
        suspects = "these are errors of that kind" if findings else "none here has an error of that kind"
        return f"the message names no model; {suspects}" if rules else ""
    if findings:
        return f"{where} has {'no finding of that rule, but ' if rules else ''}these errors, which may be the cause"
    if hidden:
        return f"{where} shows no error, but settings, comments or a baseline hide {count(hidden, 'finding')}"
    return f"{where} shows no error; the server may have other files, packages or another release (--triton-version)"


def _summary(explanations: Sequence[Explanation], is_cut_short: bool) -> str:
    if not explanations:
        return "No errors in the log."
    explained = sum(bool(each.rules) for each in explanations)
    located = sum(each.is_confirmed for each in explanations)
    limit = f" The log has more than {limits.LOG_ERRORS} distinct errors; the rest was not read." * is_cut_short
    return (
        f"Explained {explained:,} of {count(len(explanations), 'error')}; {located:,} found in the files here.{limit}"
    )
