"""What a smoke run finds. Linting alone never reports these."""

import re

from tritonlint.ruleset import Model, Occasion, Problems, Where, error, note, rule

Route = tuple[str, str, str] | None


@rule("smoke-failed", on=Occasion.FAILED)
def smoke_failed(model: Model, reason: str, help: str, route: Route) -> Problems:
    """On a real server, the model did not load, refused a request, or contradicted its config.

    The finding quotes the server. Requests are made up from the config, so a model that needs real input, such as an
    encoded image, needs `--data` or `--shape`.
    """
    yield error(_place(model, reason, route), reason, help)


@rule("smoke-untried", on=Occasion.UNTRIED)
def smoke_untried(model: Model, reason: str, help: str, route: Route) -> Problems:
    """The server could not try the model, so nothing is known of it.

    It lacks the backend, a config field, an import or a GPU; or it serves another config under that name. The exit
    status is 2, unless a model failed or `--allow-untried` is given.
    """
    yield note(_place(model, "", None), f"not tried: {reason}", help)


def _place(model: Model, reason: str, route: Route) -> Where:
    """The field that the failure is about; else the one that the server's words name; else the backend."""
    config, source = model.config, model.document.source
    if not model.config_file.is_file:
        return model.directory
    if position := re.search(r"ModelConfig: (\d+):(\d+)", reason):
        start = min(source.offset(int(position[1]), int(position[2])), len(source.text))
        return source.place(start, start)
    for side in ("input", "output"):
        for tensor in config[side]:
            if route is not None and (side, tensor["name"].value) == route[:2]:
                return tensor[route[2]]
            if not (route and route[1]) and f"'{tensor['name'].value}'" in reason:
                return tensor["name"]
    words = reason.replace(" ", "_")
    named = [name for name in config.fields if "_" in name and name in words]
    likely = ["name"] if "directory name" in reason else [route[0]] if route else []
    return next(
        (config[name] for name in (*named, *likely, "backend", "platform", *config.fields) if config[name].written),
        config,
    )
