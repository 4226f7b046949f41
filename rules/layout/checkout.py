"""What the next commit will carry, and what a run could not ask git."""

from __future__ import annotations

from tritonlint.ruleset import Discovery, MakeFile, Model, Occasion, Problems, asked_tree, is_ignored, rule, safe
from tritonlint.ruleset import warning


@rule("not-in-git")
def not_in_git(model: Model) -> Problems:
    """Something that the model needs is on this disk, but will not be in the commit.

    Git keeps no empty directory, so a version directory that stays empty, as an ensemble's does, needs a `.gitkeep`.
    The rule applies to a source checkout in a git work tree, and not to what git ignores.
    """
    tree = asked_tree(model.directory) if model.is_checkout else None
    if tree is None or not model.repository.boundary.holds(model.directory) or model.directory.is_link:
        return
    for directory in (model.directory / str(number) for number in model.served_numbers):
        if not directory.is_directory or directory.is_link or tree.tracks(directory.path) or is_ignored(directory):
            continue
        files, keep = directory.children(), directory / ".gitkeep"
        if not files or (model.is_ensemble and all(map(is_ignored, files))):
            message = f"{directory.name}/ is empty, and git keeps no empty directory"
            if is_ignored(keep):
                yield warning(directory, message, f"create {directory.name}/.gitkeep, and git add --force it")
            else:
                help = f"add {directory.name}/.gitkeep"
                yield warning(directory, message, help, fix=safe(help, [MakeFile(keep)]))
    if tree.tracks(model.config_file.path) and (model.is_ensemble or not model.latest.adapter.lockable):
        needed = [version.artifact for version in model.versions] or [
            model.directory / str(n) for n in model.served_numbers
        ]
        for file in filter(None, needed):
            has_content = file.is_file or any(not is_ignored(child) for child in file.children())
            if has_content and not (tree.tracks(file.path) or file.parent.is_link or is_ignored(file)):
                message = f"the config is in git, but {file.relative_to(model.directory)} is not"
                yield warning(file, message, "git add it; if a build makes it, git-ignore it")


@rule("git-unavailable", on=Occasion.RUN)
def git_unavailable(discovery: Discovery) -> Problems:
    """Git could not be asked about a source checkout, so a deleted file passes for one that a build supplies.

    Git is not installed, or it refuses a work tree that belongs to another user, as is common in a container.
    """
    for root in discovery.roots if discovery.targets[0].repository.scopes.main.artifacts == "optional" else ():
        tree = root.work_tree
        marker = root / f"{tree.root}/.git" if tree else root
        if tree and (marker.is_file or (marker / "HEAD").exists) and tree.obstacle is not None:
            message = f"git could not be asked, so deletions were not checked: {tree.obstacle}"
            yield warning(marker.parent, message, "install git, or add this directory to its safe.directory")
