"""tritonlint finds faults in NVIDIA Triton model repositories. This module is the whole public API."""

from __future__ import annotations

from tritonlint.api import lint
from tritonlint.errors import UsageError
from tritonlint.findings import Finding, Fix, Related, Report, SmokeResult, Summary
from tritonlint.settings import Override, Settings
from tritonlint.version import VERSION as __version__

__all__ = [
    "Finding",
    "Fix",
    "Override",
    "Related",
    "Report",
    "Settings",
    "SmokeResult",
    "Summary",
    "UsageError",
    "__version__",
    "lint",
]
