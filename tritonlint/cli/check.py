"""tritonlint [check]"""

from __future__ import annotations

from tritonlint.cli.options import add_model_options, add_output_options, add_rule_options, new_parser, settings_from
from tritonlint.cli.terminal import StatusLine, show
from tritonlint.engine import conclude, examine
from tritonlint.files import Storage


def main(arguments: list[str]) -> int:
    parser = new_parser("", "Check Triton model repositories.")
    parser.add_argument("paths", nargs="*", metavar="PATH")
    add_model_options(parser)
    add_rule_options(parser)
    add_output_options(parser)
    options = parser.parse_intermixed_args(arguments)
    settings = settings_from(options)
    with StatusLine() as status:
        outcome = examine(
            options.paths,
            settings,
            Storage(),
            lambda done, total: status.update(f"Checked {done:,} of {total:,} models"),
        )
    report = conclude(outcome, settings)
    show(report, options)
    return report.exit_status
