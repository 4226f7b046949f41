"""The functions of the public API. They print nothing and never exit."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from tritonlint.commands import runs
from tritonlint.engine.examine import Job
from tritonlint.engine.findings import Report
from tritonlint.engine.validation import validate
from tritonlint.errors import UsageError
from tritonlint.repository.loose import read_loose
from tritonlint.ruleset.registry import BUILTIN
from tritonlint.settings import Scopes, Settings
from tritonlint.smoke.options import SmokeOptions
from tritonlint.storage.disk import on_disk

Path = str | os.PathLike[str]


def _job(paths: Path | Iterable[Path], settings: Settings | None) -> Job:
    listed = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    return Job(listed, Scopes(validate(settings or Settings(), BUILTIN)), BUILTIN)


def lint(paths: Path | Iterable[Path], settings: Settings | None = None, *, against: Path | None = None) -> Report:
    """Check models or repositories. It only reads, and runs none of their code.

    With `against`, a source, a git revision or a server's URL, it also reports what would break that side's clients.

    Raises:
        UsageError: A path does not exist or holds no model, a source cannot be read, or a setting is invalid.
    """
    job = _job(paths, settings)
    if against is not None:
        from tritonlint.commands.against import held_against

        job = held_against(job, os.fspath(against))
    return runs.check(job, None)


def fix(
    paths: Path | Iterable[Path],
    settings: Settings | None = None,
    *,
    unsafe: bool = False,
    write: bool = True,
    smoke: SmokeOptions | None = None,
) -> Report:
    """Apply the fixes, and report what is left. With `write=False`, only `Report.diff` shows them.

    With `smoke`, the fixed models are run first, and only the fixes of those that pass are kept.

    Raises:
        UsageError: As for `lint`; or a file changed meanwhile, or cannot be written.
    """
    return runs.fix(_job(paths, settings), unsafe, write, smoke)


def run_smoke(
    paths: Path | Iterable[Path], settings: Settings | None = None, options: SmokeOptions | None = None
) -> Report:
    """Load the models on a server, send them requests, and judge the replies. This runs their code.

    Raises:
        UsageError: As for `lint`; or there is no server to be had.
    """
    return runs.smoke(_job(paths, settings), options or SmokeOptions())


@dataclass(frozen=True)
class TensorSpec:
    """An input or output of an artifact. None stands for whatever the file does not tell.

    Attributes:
        name: Its name in the artifact.
        dtype: Triton's name for its type, such as "TYPE_FP32".
        shape: With the batch axis. An axis is a size, the name of one that varies, or None.
        exact_rank: False if further axes may stand before `shape`.
    """

    name: str | None
    dtype: str | None
    shape: tuple[int | str | None, ...] | None
    exact_rank: bool


@dataclass(frozen=True)
class Signature:
    """What an artifact takes and gives, and the backend that serves it."""

    backend: str
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]


def read_signature(path: Path) -> Signature:
    """The tensors of a model file, such as model.onnx or model.pt, read without its weights.

    Raises:
        UsageError: The file is absent or damaged, or its format does not show its tensors.
    """
    if not on_disk(path).exists:
        raise UsageError(f"{os.fspath(path)} does not exist")
    backend, signature = read_loose(on_disk(path))
    inputs, outputs = (
        tuple(
            TensorSpec(t.name, next(iter(t.dtypes), None), t.shape, t.shape is not None and not t.extra_axes)
            for t in tensors
        )
        for tensors in (signature.inputs, signature.outputs)
    )
    return Signature(backend, inputs, outputs)
