"""Where the DALI backend looks for its pipeline."""

from tritonlint.backends.dali import FALLBACK_NAME, wanted_files
from tritonlint.ruleset import Gap, Model, Move, Problems, Version, error, quote, unsafe, versions

from ..layout.artifact import artifact_missing


@artifact_missing.check(each=versions)
def pipeline_under_another_name(model: Model, version: Version) -> Problems:
    found, (named, fallback) = version.artifact, wanted_files(version.deployment)
    if found is not None and found not in (named, fallback):
        yield error(
            found,
            f"the pipeline is in {version.artifact_name}, but the backend opens only {named.name} or {FALLBACK_NAME}",
            f"rename it to {FALLBACK_NAME}, or write default_model_filename: {quote(found.name)}",
            fix=unsafe(f"rename it to {FALLBACK_NAME}", [Move(found, fallback)]),
            gap=Gap.ABSENT,
            needs=fallback,
            by_hand=True,
        )
