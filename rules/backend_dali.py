"""Where the DALI backend looks for its pipeline."""

from __future__ import annotations

from tritonlint.backends.dali import FALLBACK_NAME, wanted_files
from tritonlint.places import Move
from tritonlint.problems import Problems, error, unsafe
from tritonlint.registry import extend
from tritonlint.repository.model import Model
from tritonlint.repository.version import Version
from tritonlint.wording import quote

from ._common import versions


@extend("artifact-missing", each=versions, backends=("dali",))
def pipeline_under_another_name(model: Model, version: Version) -> Problems:
    found, (named, fallback) = version.artifact, wanted_files(version.deployment)
    if found is not None and found not in (named, fallback):
        yield error(
            found,
            f"the pipeline is in {version.artifact_name}, but the backend opens only {named.name} or {FALLBACK_NAME}",
            f"rename it to {FALLBACK_NAME}, or write default_model_filename: {quote(found.name)}",
            fix=unsafe(f"rename it to {FALLBACK_NAME}", [Move(found, fallback)]),
            gap="absent files",
            needs=fallback,
            by_hand=True,
        )
