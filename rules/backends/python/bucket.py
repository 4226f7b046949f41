"""What a Python model cannot reach when it is served from a bucket."""

from tritonlint.backends.python import tables
from tritonlint.ruleset import File, Model, Problems, bucket_of, error, parameter, quote, rule, warning

from .script import scripts

_ALONE = "but the server downloads only the model's own directory from a bucket"


def _is_neighbour(file: File, model: Model) -> bool:
    return bucket_of(file) is not None and not (file == model.directory or file.is_within(model.directory))


@rule("bucket-neighbour")
def bucket_neighbour(model: Model) -> Problems:
    """A model in a bucket needs a file that lies outside its directory.

    The server downloads each model into a temporary directory of its own, where no relative path leads to the rest
    of the repository. An `EXECUTION_ENV_PATH` outside the model is fetched apart, but an archive only from S3.

    Server says:
        file localization not yet implemented
    """
    home, help = model.directory.parent, "copy it into the model, and correct the path"
    for version, facts in scripts(model) if bucket_of(model.directory) else ():
        for file, place in facts.opened.items():
            if _is_neighbour(file, model):
                yield error(place, f"the code opens {quote(file.relative_to(home))}, {_ALONE}", help)
        for load in facts.loads:
            if _is_neighbour(directory := load.checkpoint.directory, model):
                report = error if load.certain else warning
                yield report(load.place, f"the code loads {quote(directory.relative_to(home))}, {_ALONE}", help)
        if module := next((file for file in facts.modules if _is_neighbour(file, model)), None):
            message = f"the code imports {quote(module.relative_to(home))}, {_ALONE}"
            yield warning(version.artifact or version.directory, message, "copy it into the model, or install it")


@bucket_neighbour.check()
def environment_outside(model: Model) -> Problems:
    node, bucket = parameter(model.config, tables.ENVIRONMENT_PARAMETER), bucket_of(model.directory)
    if node is None or bucket is None or bucket.scheme == "s3":
        return
    first, _, rest = node.text.partition("/")
    file = model.directory / f"./{rest}"
    if first == tables.MODEL_DIRECTORY_VARIABLE and _is_neighbour(file, model) and file.is_file:
        message = f"the environment is a file outside the model, which the server cannot fetch from {bucket.scheme}://"
        yield error(node, message, "copy it into the model, or mount it in the container and give that path")
