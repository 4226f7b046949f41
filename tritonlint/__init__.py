"""tritonlint finds faults in NVIDIA Triton model repositories. This module is the whole public API."""

from __future__ import annotations

from tritonlint.api import Signature, TensorSpec, fix, lint, read_signature, run_smoke
from tritonlint.errors import UsageError
from tritonlint.findings import Finding, Fix, Related, Report, SmokeResult, Summary
from tritonlint.settings import Override, Settings
from tritonlint.smoke.options import SmokeOptions
from tritonlint.version import VERSION

__version__ = VERSION
__all__ = [
    "Finding",
    "Fix",
    "Override",
    "Related",
    "Report",
    "Settings",
    "Signature",
    "SmokeOptions",
    "SmokeResult",
    "Summary",
    "TensorSpec",
    "UsageError",
    "fix",
    "lint",
    "read_signature",
    "run_smoke",
]
