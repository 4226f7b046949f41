"""Colour and wrapping. Text is never parsed as markup, and rich is imported only when it has work to do."""

import textwrap
from collections.abc import Sequence

from tritonlint.report import Style
from tritonlint.wording import printable

COLORS = {"error": "bold red", "warning": "bold yellow", "note": "bold cyan"}
COLORS |= {"failed": "bold red", "untried": "bold yellow", "passed": "bold green"}
_NARROWEST = 20


def paint(text: str, color: str, style: Style) -> str:
    if not (style.color and color):
        return text
    from rich.style import Style as RichStyle

    return RichStyle.parse(color).render(text)


def cells(text: str) -> int:
    """How many columns of a terminal `text` fills."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def wrapped(lead: str, text: str, indent: int, style: Style, lead_color: str = "", color: str = "") -> str:
    """`lead` and `text` on one line, or on several if the terminal is narrow."""
    whole = printable(lead + text)
    lines = [whole]
    if style.width is not None and cells(whole) > style.width:
        width = max(style.width * len(whole) // cells(whole), _NARROWEST)
        lines = textwrap.wrap(whole, width, subsequent_indent=" " * indent, break_on_hyphens=False)
    first = paint(lines[0][: len(lead)], lead_color, style) + paint(lines[0][len(lead) :], color, style)
    return "\n".join([first, *(paint(line, color, style) for line in lines[1:])])


def table(headings: Sequence[str], rows: Sequence[Sequence[str]], style: Style, colors: dict[str, str] = COLORS) -> str:
    """Cells whose whole text is a key of `colors` get that colour."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    grid = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
    for row in rows:
        grid.add_row(*(Text(printable(cell), colors.get(cell, "")) for cell in row))
    console = Console(
        width=style.width or 1000,
        color_system="standard" if style.color else None,
        force_terminal=style.color,
        no_color=False,
    )
    with console.capture() as captured:
        console.print(grid)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())
