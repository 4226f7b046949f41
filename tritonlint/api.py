"""The functions of the public API. They print nothing and never exit."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass

from tritonlint import runs
from tritonlint.disk import on_disk
from tritonlint.errors import UsageError
from tritonlint.findings import Report
from tritonlint.settings import Scopes, Settings
from tritonlint.smoke.options import SmokeOptions
from tritonlint.validation import validate

Path = str | os.PathLike[str]


def _listed(paths: Path | Iterable[Path]) -> list[str]:
    return [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def _scopes(settings: Settings | None) -> Scopes:
    return Scopes(validate(settings or Settings()))


def lint(paths: Path | Iterable[Path], settings: Settings | None = None) -> Report:
    """Check models or repositories. It only reads, and runs none of their code.

    Raises:
        UsageError: A path does not exist or holds no model, or a setting is invalid.
    """
    return runs.check(_listed(paths), _scopes(settings), None, None)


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
    return runs.fix(_listed(paths), _scopes(settings), unsafe, write, smoke, None)


def run_smoke(
    paths: Path | Iterable[Path], settings: Settings | None = None, options: SmokeOptions | None = None
) -> Report:
    """Load the models on a server, send them requests, and judge the replies. This runs their code.

    Raises:
        UsageError: As for `lint`; or there is no server to be had.
    """
    return runs.smoke(_listed(paths), _scopes(settings), options or SmokeOptions(), None)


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
    from tritonlint.repository.loose import read_loose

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
