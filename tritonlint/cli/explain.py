"""tritonlint explain"""

from __future__ import annotations

from tritonlint.cli.options import new_parser
from tritonlint.cli.terminal import style_for
from tritonlint.registry import all_rules
from tritonlint.report.explanation import as_text
from tritonlint.report.paint import paint
from tritonlint.validation import check_rule_name


def main(arguments: list[str]) -> int:
    parser = new_parser("explain", "Say what a rule finds and why it matters, with examples.")
    parser.add_argument("rule", metavar="RULE")
    name = parser.parse_args(arguments).rule
    check_rule_name(name)
    style = style_for("auto")
    print(f"{paint(name, 'bold', style)}\n\n{as_text(all_rules()[name], min(style.width or 100, 100))}")
    return 0
