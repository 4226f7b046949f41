"""What `--against` names: a path, an archive, a bucket, a git revision or a running server."""

import re
from functools import cache

from tritonlint.engine.examine import Job
from tritonlint.engine.review import Review
from tritonlint.errors import UsageError
from tritonlint.repository.digests import compare_files
from tritonlint.repository.discovery import Discovery, discover
from tritonlint.repository.former import OldSide, home_of, in_revision, in_source
from tritonlint.settings import Scopes
from tritonlint.smoke.options import SmokeOptions
from tritonlint.storage.disk import on_disk
from tritonlint.storage.revision import Revision, resolve
from tritonlint.storage.sources import mount_of, storage_for


def is_server(source: str) -> bool:
    """A colon cannot stand in the name of a branch or a tag."""
    return not on_disk(source).exists and bool(re.match(r"(?:http|grpc)s?://|[^/]*:\d+(?:/|$)", source))


def is_revision(source: str) -> bool:
    return not (on_disk(source).exists or is_server(source) or "://" in source)


def held_against(job: Job, source: str, options: SmokeOptions | None = None) -> Job:
    """An existing path wins over a revision of its name."""
    if not source:
        raise UsageError("--against is empty: name a git revision, a path, an archive, a bucket or a server")
    storage = cache(lambda: storage_for([source]))

    def old_side(today: Discovery) -> OldSide:
        if is_server(source):
            from tritonlint.smoke.inventory import on_server

            return on_server(source, options or SmokeOptions(), home_of(today))
        if is_revision(source):
            return _revision(source, today, job.scopes)
        return in_source([source], storage(), today, job.scopes)

    return job._replace(review=lambda today: Review(old_side(today), today, job.scopes))


def _revision(name: str, today: Discovery, scopes: Scopes) -> OldSide:
    """An archive or a bucket has no place in git, so it is held against what a lint without paths would find there."""
    is_shipped = all(map(mount_of, today.roots))
    roots = [on_disk(path) for path in scopes.main.paths or ["."]] if is_shipped else today.roots
    trees = {found.root: found for root in roots if (found := root.work_tree)}
    if len(trees) > 1:
        raise UsageError(
            f"the paths lie in {len(trees)} git work trees, so {name} is not one revision; name one's paths"
        )
    if not trees or not all(root.work_tree for root in roots):
        raise UsageError(f"{name} does not exist; for a revision, the models must lie in a git work tree")
    tree = trees.popitem()[1]
    if tree.obstacle or not (commit := resolve(tree, name)):
        cause = tree.obstacle or "a shallow clone needs git fetch first"
        raise UsageError(f"{name} is neither a path nor a revision that git has here ({cause})")
    if is_shipped:
        old = in_source([root.path for root in roots], Revision(tree, commit), today, scopes)
        return old._replace(label=name, deletion=lambda repository, model: None)
    return in_revision(name, Revision(tree, commit), tree.root, today, scopes)


def differences(job: Job, source: str, options: SmokeOptions | None = None) -> tuple[Review, list[str]]:
    """Every difference, files included; and the models of which a config cannot be read."""
    today = discover(job.paths, job.scopes, storage_for(job.named))
    if not today.models:
        raise UsageError("no models found, so there is nothing to compare")
    review, unread = held_against(job, source, options).review(today), []  # type: ignore[misc]
    downloads = review.old.is_remote or any("://" in path for path in job.paths)
    for number, (former, model) in enumerate(review.pairs):
        job.progress(f"Compared {number:,} of {len(review.pairs):,} models", False)
        comparison, old = review.compare(former, model), former and former.model
        if old and model:
            compare_files(comparison, old, model, review.old.deletion is not None, downloads)
        if (
            former
            and model
            and any(each and (each.document.fatal_faults or each.config_obstacle) for each in (old, model))
        ):
            unread.append(comparison.model)
    return review, unread
