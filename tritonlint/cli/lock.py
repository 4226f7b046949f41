"""tritonlint lock"""

import os

from tritonlint.cli.options import add_model_options, job_from, new_parser
from tritonlint.commands.lock import lock_models
from tritonlint.wording import printable


def main(arguments: list[str]) -> int:
    parser = new_parser("lock", "Record each artifact's tensors in tritonlint.lock, for checkouts without the weights.")
    parser.add_argument("paths", nargs="*", metavar="PATH")
    parser.add_argument(
        "--from",
        dest="source",
        metavar="FILE.onnx",
        help="take the tensors of one TensorRT model from the ONNX file that its plan is built from",
    )
    add_model_options(parser)
    options = parser.parse_intermixed_args(arguments)
    failures = []
    for result in lock_models(job_from(options), options.source):
        print(printable(f"{os.path.relpath(result.model.directory.path)}: {result.outcome}"), flush=True)
        failures.append(result.failed)
    if not failures:
        print("No models found.")
    return int(any(failures))
