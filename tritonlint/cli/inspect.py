"""tritonlint inspect"""

from __future__ import annotations

from tritonlint.cli.options import add_model_options, new_parser, settings_from
from tritonlint.cli.terminal import style_for
from tritonlint.engine import lint_model, validate
from tritonlint.errors import UsageError
from tritonlint.files import Storage
from tritonlint.report.graph import describe_ensemble, mermaid
from tritonlint.report.inspection import describe_model
from tritonlint.repository.discovery import discover
from tritonlint.wording import count


def main(arguments: list[str]) -> int:
    parser = new_parser(
        "inspect", "Show the effective config beside the artifact's signature, or an ensemble as a graph."
    )
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a model, or a repository")
    parser.add_argument(
        "--format", dest="form", choices=("text", "mermaid"), default="text", help="mermaid: for ensembles"
    )
    parser.add_argument("--color", choices=("auto", "always", "never"))
    add_model_options(parser)
    options = parser.parse_intermixed_args(arguments)
    settings = settings_from(options)
    validate(settings)
    models = [home.model(name) for home, names, _ in discover(options.paths, settings, Storage()) for name in names]
    if options.form == "mermaid" and not (models := [model for model in models if model.is_ensemble]):
        raise UsageError("--format mermaid draws ensembles, and there is none here")
    style, blocks = style_for(options.color), []
    for model in models:
        findings = lint_model(model)
        if options.form == "mermaid":
            blocks.append(list(mermaid(model, findings)))
            continue
        blocks.append(list((describe_ensemble if model.is_ensemble else describe_model)(model, findings, style)))
        if faults := [finding for finding in findings if finding.severity != "note"]:
            blocks[-1].append(f"tritonlint check explains {count(len(faults), 'finding')}.")
    print("\n\n".join("\n".join(block) for block in blocks))
    return 0
