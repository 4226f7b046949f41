"""What the next commit will carry, and what a run could not ask git."""

from tritonlint.ruleset import Discovery, File, MakeFile, Model, Occasion, Problems, asked_tree, dependencies, is_bulky
from tritonlint.ruleset import is_ignored, names_in, rule, safe, warning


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
    for file in _needed(model) if tree.tracks(model.config_file.path) else ():
        files = [each for each in (file, *file.walk()) if each.is_file and not is_bulky(each.path)]
        if (
            file.is_within(File(tree.root, file.storage))
            and not (file.is_link or file.parent.is_link)
            and file.work_tree is tree
            and not tree.tracks(file.path)
            and not all(map(is_ignored, files))
        ):
            message = f"the config is in git, but {file.relative_to(model.directory)} is not"
            yield warning(file, message, "git add it; if a build makes it, git-ignore it")


def _needed(model: Model) -> list[File]:
    """The steps, the served versions, and the files that the config or the scripts name."""
    versions = [model.directory / str(number) for number in model.served_numbers]
    files = [file for home in (model.directory, *versions) for file in home.children()]
    names = {name for file in files if file.name.endswith((".py", ".pbtxt")) for name in names_in(file)}
    artifacts = {version.artifact for version in model.versions}
    named = [file for file in files if file in artifacts or file.name.removesuffix(".py") in names]
    return [*(step.directory for step in dependencies(model)), *(versions if model.is_ensemble else ()), *named]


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
