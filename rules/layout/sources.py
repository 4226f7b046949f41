"""What only an archive or a bucket can get wrong."""

from collections.abc import Iterator

from tritonlint.ruleset import CONFIG_NAME, Discovery, File, Occasion, Oddity, Problems, error, is_model, mount_of, note
from tritonlint.ruleset import quote, quoted, rule, warning

from ..meta import over_limit

_SAGEMAKER_NAME = "model.tar.gz"


def _archives(discovery: Discovery) -> Iterator[File]:
    return (
        root for root in discovery.roots if (mount := mount_of(root)) and mount.is_archive and mount.path == root.path
    )


def _flaws(root: File, oddity: Oddity) -> dict[str, str]:
    """Each name with this oddity, and its detail."""
    mount = mount_of(root)
    return {flaw.name: flaw.detail for flaw in (mount.flaws if mount else ()) if flaw.oddity == oddity}


@rule("archive-member", on=Occasion.RUN)
def archive_member(discovery: Discovery) -> Problems:
    """A member of an archive climbs out of it, is a link, or was added by the Finder.

    `tar` refuses a member with `..` in its name, and other tools write it outside their target. What a link leads to
    outside the archive does not ship. tritonlint follows only the links that stay inside.
    """
    for root in _archives(discovery):
        again = "pack it again from inside the repository, as with tar -C models -czf model.tar.gz ."
        if names := _flaws(root, "climbs out"):
            yield error(root, f"{quoted(names)} would be unpacked outside the archive's directory", again)
        if names := _flaws(root, "absolute"):
            yield warning(
                root, f"the archive has absolute names, which tools unpack differently: {quoted(names)}", again
            )
        follow = "pack the files themselves, as with tar --dereference --hard-dereference"
        if links := _flaws(root, "outward link"):
            name, target = next(iter(links.items()))
            others = f", as do {len(links) - 1:,} more" if len(links) > 1 else ""
            yield warning(root, f"the link {quote(name)} leads out of the archive, to {quote(target)}{others}", follow)
        if links := _flaws(root, "inner link"):
            yield note(root, f"the archive has links, which not every tool unpacks as links: {quoted(links)}", follow)
        if (names := _flaws(root, "finder folder")) and any(map(is_model, root.subdirectories())):
            message = f"on Linux, unzip puts {quoted(names)} beside the models, and the server tries to load it"
            yield warning(root, message, "pack with zip -r, not with the Finder")


@rule("sagemaker-layout", on=Occasion.RUN)
def sagemaker_layout(discovery: Discovery) -> Problems:
    """A `model.tar.gz` is not laid out as SageMaker's single-model endpoint needs.

    There the archive is the repository, so it must hold `NAME/config.pbtxt`. With several directories,
    `SAGEMAKER_TRITON_DEFAULT_MODEL_NAME` must name the model to serve. A multi-model endpoint also takes a
    `config.pbtxt` at the top, and renames the model. An archive does not tell its endpoint, so none of this is an
    error, and archives of other names are not held to it.
    """
    for root in (root for root in _archives(discovery) if root.name == _SAGEMAKER_NAME):
        directories = root.subdirectories()
        homes = [target.repository.directory for target in discovery.targets if target.models]
        if (root / CONFIG_NAME).is_file:
            message = f"with {CONFIG_NAME} at the top of the archive, a single-model SageMaker endpoint does not start"
            help = f"pack the model's directory, as NAME/{CONFIG_NAME}; for a multi-model endpoint, ignore this rule"
            yield warning(root / CONFIG_NAME, message, help)
        elif root not in homes and (deeper := [home.relative_to(root) for home in homes if home.is_within(root)]):
            message = f"the models lie in {quote(deeper[0])}, but SageMaker looks for them at the top of the archive"
            yield warning(root, message, f"pack them with tar -C {deeper[0]} -czf {_SAGEMAKER_NAME} .")
        elif root in homes and len(directories) > 1:
            names = quoted(directory.name for directory in directories)
            message = f"with several directories ({names}), SageMaker must be told which model to serve"
            yield note(root, message, "set SAGEMAKER_TRITON_DEFAULT_MODEL_NAME in the container's environment")


@rule("bucket-key", on=Occasion.RUN)
def bucket_key(discovery: Discovery) -> Problems:
    """A key in a bucket has two slashes in a row.

    The server cannot list a directory that holds an entry without a name. Nor can tritonlint, so nothing else under
    the prefix is checked.

    Server says:
        Cannot handle item with empty name at
    """
    for root in discovery.roots:
        for detail in _flaws(root, "empty segment").values():
            message = f"{detail}, which the server refuses; nothing else was checked"
            yield error(root, message, "move that object to a key with single slashes, and run again")


@over_limit.check(on=Occasion.RUN)
def archive_over_limit(discovery: Discovery) -> Problems:
    for root in _archives(discovery):
        for detail in _flaws(root, "over limit").values():
            help = "check that this is the intended file; docs/limits.md lists the limits"
            yield error(root, f"{detail}, so nothing in it was checked", help)
