"""tritonlint explain"""

from tritonlint.cli.options import new_parser
from tritonlint.cli.terminal import style_for
from tritonlint.engine.validation import rule_named
from tritonlint.report.explanation import as_text
from tritonlint.report.paint import paint
from tritonlint.ruleset.registry import BUILTIN


def main(arguments: list[str]) -> int:
    parser = new_parser("explain", "Say what a rule finds and why it matters, with examples.")
    parser.add_argument("rule", metavar="RULE")
    name = parser.parse_args(arguments).rule
    style = style_for("auto")
    text = as_text(rule_named(name, BUILTIN).documentation, min(style.width or 100, 100))
    print(f"{paint(name, 'bold', style)}\n\n{text}")
    return 0
