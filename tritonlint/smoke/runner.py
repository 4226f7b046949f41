"""Finds the models, gets a server for each repository, and gathers the verdicts."""

from __future__ import annotations

import glob
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple

from tritonlint.engine import Progress, to_findings
from tritonlint.errors import UsageError
from tritonlint.files import Storage
from tritonlint.findings import Finding, SmokeResult
from tritonlint.registry import run_special
from tritonlint.repository.discovery import discover
from tritonlint.repository.model import Model
from tritonlint.repository.pipeline import dependencies
from tritonlint.settings import Settings
from tritonlint.smoke import embedded
from tritonlint.smoke.data import read_data
from tritonlint.smoke.guardian import Guardian
from tritonlint.smoke.launchers import DockerLauncher, Launcher, command_launcher, default_image
from tritonlint.smoke.options import SmokeOptions
from tritonlint.smoke.remote import RemoteServer
from tritonlint.smoke.servers import LocalServer, Server
from tritonlint.smoke.trial import Trial, Verdict
from tritonlint.smoke.verdicts import Failed
from tritonlint.triton.releases import tag_of_server
from tritonlint.wording import nearest, quote, quoted

_NO_SERVER = (
    "smoke needs a Triton server: pass --url for a running one, --image for NVIDIA's container, or --server COMMAND; "
    f"or, for the embedded one, {embedded.INSTALL}"
)


class Trials(NamedTuple):
    results: list[SmokeResult]
    findings: list[Finding]
    passed: dict[Model, bool]


def try_models(
    paths: Sequence[str], settings: Settings, options: SmokeOptions, storage: Storage, progress: Progress
) -> Trials:
    _validate(options)
    data = read_data(options.data) if options.data else {}
    groups = _select(paths, settings, options, storage)
    _refuse_unknown_inputs([*options.shapes, *data], [model for group in groups for model in group])
    trials, total = Trials([], [], {}), sum(map(len, groups))
    for models in groups:
        needs = {model: _needed(model) for model in models}
        progress("Getting a server")
        with _server(
            list(dict.fromkeys([*models, *(other for needed in needs.values() for other in needed)])), options
        ) as server:
            for model in models:
                progress(f"Trying {model.name} ({len(trials.passed) + 1} of {total})")
                verdicts = Trial(server, model, needs[model], options, data).verdicts()
                trials.passed[model] = all(verdict.kind == "passed" for verdict in verdicts)
                for verdict in verdicts:
                    trials.results.append(_result(model, verdict, server))
                    trials.findings.extend(_findings(model, verdict))
    return trials


def _validate(options: SmokeOptions) -> None:
    if sum((options.url is not None, options.server is not None, options.image is not None, options.embedded)) > 1:
        raise UsageError("choose one of --url, --server, --image and --embedded")
    certificates = [path for path in (options.ca_cert, options.client_cert, options.client_key) if path]
    if options.url is None and (options.upload or options.grpc_url or options.headers or certificates):
        raise UsageError("--upload, --grpc-url, --header and the certificates go with --url")
    if options.docker_args and options.image is None:
        raise UsageError("--docker-arg goes with --image")
    if options.image and os.path.isdir(options.image):
        raise UsageError(f"--image takes an image, and {options.image} is a directory: put the path before --image")
    if missing := [path for path in certificates if not os.path.isfile(path)]:
        raise UsageError(f"{missing[0]} does not exist")


def _select(paths: Sequence[str], settings: Settings, options: SmokeOptions, storage: Storage) -> list[list[Model]]:
    """The models to try, by repository."""
    targets = discover(paths, settings, storage)
    known = [name for target in targets for name in target.models]
    for name in options.models:
        if name not in known:
            meant = nearest(name, known, 0.5)
            raise UsageError(
                f"there is no model {quote(name)}: "
                + (f"did you mean {quote(meant)}?" if meant else f"there are {quoted(known)}")
            )
    for target in targets:
        target.repository.peers = target.repository.peers or target.repository.neighbours
    groups = [
        [repository.model(name) for name in names if name in (options.models or names)]
        for repository, names, _ in targets
    ]
    return [group for group in groups if group]


def _refuse_unknown_inputs(names: list[str], models: list[Model]) -> None:
    lists = [model.effective["input"] for model in models]
    known = [str(node["name"].value) for inputs in lists for node in inputs]
    for name in names if all(inputs.items and not inputs.hidden for inputs in lists) else ():
        if name not in known:
            raise UsageError(f"no model has an input {quote(name)}; the inputs are {quoted(dict.fromkeys(known))}")


def _needed(model: Model) -> list[Model]:
    """An ensemble's steps, and the models that Python code names and so may call."""
    needed: dict[Model, None] = {model: None}
    pending = [model]
    while pending:
        each = pending.pop()
        others = dependencies(each)
        if not each.is_ensemble and any(
            file.name.endswith(".py") for child in each.children for file in child.children()
        ):
            named = (name for name, users in each.repository.quoted_names.items() if each.name in users)
            others += [other for name in named if (other := each.repository.find(name)) and other.version_numbers]
        pending += [other for other in others if other not in needed]
        needed.update(dict.fromkeys(others))
    return list(needed)[1:]


@contextmanager
def _server(models: list[Model], options: SmokeOptions) -> Iterator[Server]:
    if options.url is not None:
        yield RemoteServer(options.url, options)
        return
    with closing(Guardian()) as guardian:
        scratch = os.path.realpath(tempfile.mkdtemp(prefix="tritonlint-"))
        guardian.order("remove", glob.escape(scratch))
        with closing(LocalServer(_launcher(models, options, scratch), models, scratch, options)) as server:
            yield server


def _launcher(models: list[Model], options: SmokeOptions, scratch: str) -> Launcher:
    if options.image is not None:
        return DockerLauncher(options.image or default_image(models), options.docker_args, models)
    if options.server is not None:
        return command_launcher(options.server)
    if not options.embedded and shutil.which("tritonserver"):
        return command_launcher("tritonserver")
    if options.embedded or embedded.is_installed():
        return embedded.EmbeddedLauncher(scratch)
    raise UsageError(_NO_SERVER)


def _result(model: Model, verdict: Verdict, server: Server) -> SmokeResult:
    tag = tag_of_server(server.version)
    name = f"{server.name}, Triton {server.version}" + (f" ({tag})" if tag else "")
    milliseconds = None if verdict.seconds is None else round(verdict.seconds * 1000, 1)
    reason = verdict.cause.reason if verdict.cause else verdict.caveats
    return SmokeResult(model.name, verdict.version, verdict.kind, name, verdict.device, reason, milliseconds)


def _findings(model: Model, verdict: Verdict) -> list[Finding]:
    if verdict.cause is None:
        return []
    cause = verdict.cause
    route = cause.route if isinstance(cause, Failed) else None
    found = run_special(f"smoke-{verdict.kind}", model, cause.reason, cause.help, route)
    return to_findings(found, Settings(), model)
