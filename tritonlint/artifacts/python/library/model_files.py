"""The files that the code opens in its own model's directory."""

import os

from tritonlint.artifacts.python.library.host import Host, behaviour
from tritonlint.artifacts.python.machine.scalars import const, literal, path_text
from tritonlint.artifacts.python.machine.values import ANY, Arguments, Value
from tritonlint.storage.files import File, is_under

_READERS = "numpy.load numpy.loadtxt torch.load torch.jit.load joblib.load onnxruntime.InferenceSession"


def report_if_absent(run: Host, file: File, purpose: str) -> None:
    """Outside the model's directory, or once the code may have written there, an absence proves nothing."""
    home = run.site.model_directory
    if run.certain and not run.shares_paths:
        run.facts.opened.setdefault(file, run.place)
    if not run.certain or run.shares_paths or not is_under(file.path, home.path) or file.exists:
        return
    if file.parent.kind == "dangling":
        return
    found = next((each / file.name for each in (run.site.version_directory, home) if (each / file.name).exists), None)
    help = "put it there, or correct the path"
    if found:
        meant = found.relative_to(home)
        help = f'change the path to {meant}; args["model_repository"] is the directory above the versions'
    message = f"{purpose} {file.relative_to(home)}, which does not exist"
    run.fault("code" if found else "absent file", "", message, help, file.path)


@behaviour(_READERS)
def _read(run: Host, arguments: Arguments) -> Value:
    run.spend(20)
    path = path_text(arguments.get(0))
    if path and os.path.isabs(path) and "\0" not in path:
        report_if_absent(run, run.site.model_directory / path, "the code opens")
    return ANY


@behaviour("open")
def _open(run: Host, arguments: Arguments) -> Value:
    mode = literal(arguments.get(1, "mode") or const("r"), str)
    return _read(run, arguments) if mode in ("r", "rb", "rt") else run.unknown(arguments)
