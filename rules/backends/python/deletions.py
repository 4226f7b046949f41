"""What a change deletes from under a Python model."""

import re
from contextlib import suppress

from tritonlint.ruleset import Model, Problems, Source, Unreadable, Version, as_deletion, asked_tree, deleted_with
from tritonlint.ruleset import error, limits, versions

from ...layout.artifact import artifact_missing


@artifact_missing.check(each=versions)
def deleted_module(model: Model, version: Version) -> Problems:
    """Without git, an import that is not found beside the model would pass for an installed package."""
    tree = asked_tree(model.directory) if model.is_checkout else None
    scripts = [version.artifact] if tree and tree.deleted and version.artifact else []
    for script in scripts:
        with suppress(Unreadable):
            source = Source(script, script.read(limits.PYTHON_BYTES))
            for match in re.finditer(r"(?m)^(?:from|import) +(\.?)(\w[\w.]*)", source.text):
                homes = [script.parent] if match[1] else [version.directory, model.directory]
                stems = [home / match[2].replace(".", "/") for home in homes]
                files = [file for stem in stems for file in (stem / "__init__.py", stem.parent / f"{stem.name}.py")]
                if found := [file for file in files if file.is_file]:
                    scripts += [file for file in found[:1] if file not in scripts]
                elif path := next(filter(None, map(deleted_with, files)), None):
                    at, message = source.place(*match.span(2), match[2]), f"{script.name} imports {match[2]}"
                    yield as_deletion(error(at, message, "remove the import"), path)
