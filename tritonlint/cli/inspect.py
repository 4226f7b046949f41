"""tritonlint inspect"""

import os

from tritonlint.cli.options import add_model_options, job_from, new_parser
from tritonlint.cli.terminal import style_for
from tritonlint.engine.diagnostics import unquotable_file
from tritonlint.engine.examine import lint_model
from tritonlint.errors import UsageError
from tritonlint.report.graph import describe_ensemble, mermaid
from tritonlint.report.inspection import Marks, describe_model
from tritonlint.repository.discovery import discover
from tritonlint.storage.sources import storage_for
from tritonlint.wording import count, printable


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
    job = job_from(options)
    models = discover(job.paths, job.scopes, storage_for(job.paths)).models
    if options.form == "mermaid" and not (models := [model for model in models if model.is_ensemble]):
        raise UsageError("--format mermaid draws ensembles, and there is none here")
    style, blocks = style_for(options.color), []
    for model in models:
        findings = lint_model(model, job.rules)
        if outside := unquotable_file(model):
            blocks.append([printable(f"{os.path.relpath(outside.path)} leads out of the tree, so it is not shown.")])
            continue
        if options.form == "mermaid":
            blocks.append(list(mermaid(model, Marks(model, findings))))
            continue
        blocks.append(
            list((describe_ensemble if model.is_ensemble else describe_model)(model, Marks(model, findings), style))
        )
        if faults := [finding for finding in findings if finding.severity != "note"]:
            blocks[-1].append(f"tritonlint check explains {count(len(faults), 'finding')}.")
    print("\n\n".join("\n".join(block) for block in blocks))
    return 0
