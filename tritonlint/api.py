"""The functions of the public API."""

from __future__ import annotations

import os
from collections.abc import Iterable

from tritonlint.engine import conclude, examine
from tritonlint.files import Storage
from tritonlint.findings import Report
from tritonlint.settings import Settings

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def _listed(paths: Paths) -> list[str]:
    return [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def lint(paths: Paths, settings: Settings | None = None) -> Report:
    """Check models or repositories. Reads only, prints nothing, and runs none of their code.

    Raises:
        UsageError: A path does not exist or holds no model, or a setting is invalid.
    """
    settings = settings or Settings()
    return conclude(examine(_listed(paths), settings, Storage()), settings)
