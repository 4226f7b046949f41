"""Where a command's output goes, and how it looks there."""

from __future__ import annotations

import os
import sys
import time
from argparse import Namespace

from tritonlint.engine.findings import Report
from tritonlint.report import Style, render
from tritonlint.report.common import fix_line, summary_line
from tritonlint.report.paint import paint
from tritonlint.storage.writing import write_named
from tritonlint.wording import for_log, printable

_QUIET_SECONDS = 0.5
_REDRAW_SECONDS = 0.1
_DIFF_COLORS = {"+": "green", "-": "red", "@": "cyan"}


def style_for(color: str) -> Style:
    """--color, then NO_COLOR, then FORCE_COLOR, then whether stdout is a terminal."""
    terminal = sys.stdout.isatty()
    if color == "auto" and os.environ.get("NO_COLOR"):
        color = "never"
    wanted = bool(os.environ.get("FORCE_COLOR")) or (terminal and os.environ.get("TERM") != "dumb")
    columns = os.environ.get("COLUMNS", "")
    width = (
        int(columns) if columns.isdecimal() else os.get_terminal_size(sys.stdout.fileno()).columns if terminal else 0
    )
    return Style(color == "always" or (color == "auto" and wanted), width or None)


def show(report: Report, options: Namespace) -> None:
    """Where the report is for a program, stderr gets what a person must not miss."""
    if options.output:
        text = render(report, options.format, Style(color=options.color == "always"))
        write_named(options.output, text.encode("utf-8", "backslashreplace"))
    else:
        sys.stdout.write(render(report, options.format, style_for(options.color)))
    if options.output or (
        options.format not in ("text", "github", "json") and (report.fixed or report.summary.silenced)
    ):
        for line in (*(f"fixed{fix_line(finding)}" for finding in report.fixed), summary_line(report)):
            print(for_log(line), file=sys.stderr)


def show_diff(report: Report, options: Namespace) -> None:
    """The diff byte for byte, for git apply; on a terminal, with control characters made visible."""
    style = style_for(options.color)
    if options.output:
        write_named(options.output, report.diff.encode("utf-8", "surrogateescape"))
    elif sys.stdout.isatty() or style.color:
        for line in report.diff.split("\n")[:-1]:
            print(paint(printable(line.rstrip("\r").expandtabs(4)), _DIFF_COLORS.get(line[:1], ""), style))
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(report.diff.encode("utf-8", "surrogateescape"))
    print(for_log(summary_line(report)) + ("" if report.diff else " Nothing to fix."), file=sys.stderr)


class StatusLine:
    """One line of progress on stderr, shown on a terminal once a run has taken a while.

    The slow steps of a smoke run are shown at once, and also where stderr is not a terminal.
    """

    def __init__(self) -> None:
        self.terminal = sys.stderr is not None and sys.stderr.isatty()
        self.next_draw = time.monotonic() + _QUIET_SECONDS
        self.drawn = 0

    def update(self, text: str, is_slow_step: bool) -> None:
        if self.terminal and (is_slow_step or time.monotonic() >= self.next_draw):
            self.next_draw = time.monotonic() + _REDRAW_SECONDS
            self._draw(printable(text)[: (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1])
        elif is_slow_step:
            print(for_log(text), file=sys.stderr, flush=True)

    def _draw(self, text: str) -> None:
        print(f"\r{text:<{self.drawn}}\r", end="", file=sys.stderr, flush=True)
        self.drawn = len(text)

    def __enter__(self) -> StatusLine:
        return self

    def __exit__(self, *exception: object) -> None:
        if self.drawn:
            self._draw("")
