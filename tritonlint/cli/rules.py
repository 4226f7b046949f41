"""tritonlint rules"""

from tritonlint.cli.options import new_parser
from tritonlint.cli.terminal import style_for
from tritonlint.report.paint import wrapped
from tritonlint.ruleset.registry import BUILTIN


def main(arguments: list[str]) -> int:
    new_parser("rules", "List the rules.").parse_args(arguments)
    style, width = style_for("auto"), max(map(len, BUILTIN.by_name)) + 2
    for name, rule in BUILTIN.by_name.items():
        print(wrapped(name.ljust(width), rule.summary, 4, style, "bold"))
    return 0
