"""tritonlint init"""

import os
import shlex

from tritonlint.cli.options import new_parser
from tritonlint.commands.draft import GUESS
from tritonlint.commands.init import plan_model, write_model
from tritonlint.repository.recognition import CONFIG_NAME
from tritonlint.wording import count, printable


def main(arguments: list[str]) -> int:
    parser = new_parser(
        "init", "Write a config.pbtxt for an ONNX, TorchScript or Python model. Nothing is overwritten."
    )
    parser.add_argument(
        "path", metavar="PATH", help="a model's directory; or a bare file, which is copied into a new one"
    )
    parser.add_argument("--repository", metavar="DIR", help="where a bare file's model goes (default: models)")
    parser.add_argument("--name", help="the name of that model (default: the file's)")
    parser.add_argument("--stdout", action="store_true", help="print the config, and write nothing")
    options = parser.parse_args(arguments)
    plan = plan_model(options.path, options.repository, options.name)
    if options.stdout:
        print("\n".join(map(printable, plan.text.splitlines())))
        return 0
    write_model(plan)
    directory, guesses = os.path.relpath(plan.directory.path), plan.text.count(GUESS.lstrip())
    config = os.path.join(directory, CONFIG_NAME)
    print(
        printable(
            f"Wrote {config}" + (f", with {count(guesses, 'line')} marked TODO for you to check." if guesses else ".")
        )
    )
    print(printable(f"Try it with: tritonlint smoke {shlex.quote(directory)}"))
    return 0
