"""TensorRT plans against the release, and the backend's instances."""

import re

from tritonlint.artifacts.tensorrt import PlanVersion
from tritonlint.backends.tensorrt import is_multi_device
from tritonlint.ruleset import Model, Node, Problems, Version, error, note, releases, rule, series, versions, warning

from ..config.server import instance_group
from ._options import groups, wrong_kind


def _known_part(version: str) -> tuple[int, ...]:
    """Major, minor and patch, as far as the table of releases gives them."""
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


@rule("plan-version", each=versions)
def plan_version(model: Model, version: Version) -> Problems:
    """A TensorRT plan was built by another version of TensorRT than the release has.

    It is an error only when `--triton-version` names a release whose TensorRT is confirmed. A plan built as
    version-compatible loads on later versions if the server has `--backend-config=tensorrt,version-compatible=true`;
    its header does not show that, so ignore the rule for such a model.

    Server says:
        The engine plan file is not compatible with this version of TensorRT
        Version tag does not match

    Flags: --triton-version 24.08
    Given:
        backend: "tensorrt"
    Bad:
        ==> 1/model.plan (like backends/trt-10.8.plan)
    Good:
        ==> 1/model.plan (like backends/trt-10.3.plan)
    """
    built, release, named = version.details(PlanVersion), model.release, model.settings.triton_version
    shipped, confirmed = _known_part(release.tensorrt), not release.tensorrt.endswith("?")
    if built is None or (shipped and built[: len(shipped)] == shipped):
        return
    subject = f"{version.artifact_name} was built by TensorRT {built}"
    if not shipped:
        message = f"{subject}, and tritonlint does not know which one Triton {release.tag} has"
        yield note(version.witness, message, "compare it with the release notes")
        return
    same_minor = built[:2] == shipped[:2]
    if same_minor and not confirmed:
        return
    tags = [tag for tag, other in releases().items() if _known_part(other.tensorrt)[:2] == built[:2]]
    help = "build it again in the TensorRT container of that release"
    if tags and not same_minor:
        help += f"; or deploy on {series(tags, 'or')}" + ("" if named else ", and pass --triton-version")
    message = (
        f"{subject}, but Triton {release.tag} {'has' if confirmed else 'probably has'} {release.tensorrt.rstrip('?')}"
    )
    yield (error if named and confirmed and not same_minor else warning)(version.witness, message, help)


@instance_group.check(each=groups)
def runs_on_gpus(model: Model, group: Node) -> Problems:
    if is_multi_device(model.latest.deployment):
        yield from wrong_kind(group, ("KIND_MODEL",), "with enable_multi_device the model picks its own GPUs")
    else:
        yield from wrong_kind(group, ("KIND_GPU", "KIND_AUTO"), "the TensorRT backend runs each instance on one GPU")
