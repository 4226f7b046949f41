"""The flags of a smoke run, which `smoke` and `check --smoke` share."""

import math
import os
import re
import signal
from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ArgumentGroup
from typing import Any

from tritonlint.commands.against import is_server
from tritonlint.errors import UsageError
from tritonlint.limits import SMOKE_SECONDS
from tritonlint.smoke.options import HEADERS_VARIABLE, SmokeOptions
from tritonlint.storage.disk import on_disk


def _shape(text: str) -> tuple[str, tuple[int, ...]]:
    match = re.fullmatch(r"(.+)[=:]\[? *(\d+(?: *[,x] *\d+)*) *\]?", text, re.ASCII)
    if match is None:
        raise ArgumentTypeError(f"{text!r} is not INPUT=3,8")
    return match[1], tuple(map(int, re.findall(r"\d+", match[2])))


def _header(text: str) -> tuple[str, str]:
    match = re.fullmatch(r"([\w-]+) *[:=] *([!-~][ -~]*)", text, re.ASCII)
    if match is None:
        raise ArgumentTypeError(
            "a header is 'NAME: VALUE', in quotes and in ASCII"
        )  # the value may be a secret, so it is not shown
    return match[1], match[2]


def _seconds(text: str) -> float:
    try:
        if 0 < (seconds := float(text)) < math.inf:
            return seconds
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a positive number of seconds")


def add_connection_options(group: _ArgumentGroup) -> None:
    add = group.add_argument
    add(
        "--header",
        dest="headers",
        action="append",
        type=_header,
        metavar="'NAME: VALUE'",
        help="send with each request; TRITONLINT_HEADERS holds more, one to a line",
    )
    add("--ca-cert", metavar="FILE", help="trust this certificate authority")
    add("--client-cert", metavar="FILE", help="for mutual TLS")
    add("--client-key", metavar="FILE", help="for mutual TLS")
    add(
        "--timeout",
        type=_seconds,
        metavar="SECONDS",
        help=f"for each start, load and request (default: {SMOKE_SECONDS:g})",
    )


def add_smoke_options(parser: ArgumentParser) -> None:
    """Each flag is None unless it is given."""
    group = parser.add_argument_group("smoke: the server (default: tritonserver on PATH, else the embedded one)")
    choose = group.add_mutually_exclusive_group().add_argument
    choose("--url", help="a running server: http://, https://, grpc:// or grpcs://")
    choose("--server", metavar="COMMAND", help="start this tritonserver on loopback")
    choose(
        "--image",
        nargs="?",
        const="",
        help="start NVIDIA's container with Docker or Podman (default: by release and backend)",
    )
    choose("--embedded", action="store_true", default=None, help="start the server of tritonlint[server]")
    add = group.add_argument
    add(
        "--upload",
        action="store_true",
        default=None,
        help="with --url: load the local files there, under a scratch name",
    )
    add("--grpc-url", metavar="URL", help="with an HTTP --url: the same server's gRPC port, for decoupled models")
    add_connection_options(group)
    add(
        "--docker-arg",
        dest="docker_args",
        action="append",
        metavar="ARG",
        help="pass to docker run: --docker-arg=-eHF_TOKEN",
    )
    add("--server-arg", dest="server_args", action="append", metavar="ARG", help="pass to a server that is started")
    add = parser.add_argument_group("smoke: the requests").add_argument
    add("--model", dest="models", action="append", metavar="NAME", help="try only this model")
    add(
        "--shape",
        dest="shapes",
        action="append",
        type=_shape,
        metavar="INPUT=3,8",
        help="an input's shape, without the batch axis",
    )
    add("--data", metavar="FILE", help="steps to send in place of each model's smoke.json")
    add(
        "--allow-untried",
        action="store_true",
        default=None,
        help="do not exit 2 for a model that the server cannot try",
    )


def smoke_options_from(options: Namespace) -> SmokeOptions:
    endings = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGQUIT") if hasattr(signal, name)]

    def interrupt(*_: object) -> None:
        """Unwind, so that uploaded models are unloaded. A terminal that closes sends its signal twice."""
        for ending in endings:
            signal.signal(ending, lambda *_: None)
        raise KeyboardInterrupt

    for ending in (ending for ending in endings if signal.getsignal(ending) != signal.SIG_IGN):
        signal.signal(ending, interrupt)
    return connection_from(options)


def connection_from(options: Namespace) -> SmokeOptions:
    if options.headers and not all(on_disk(path).exists or "://" in path for path in options.paths):
        raise UsageError("one of the paths does not exist; if it is part of a --header, put that header in quotes")
    is_remote = getattr(options, "url", None) or is_server(getattr(options, "against", None) or ".")
    try:
        lines = os.environ.get(HEADERS_VARIABLE, "").splitlines() if is_remote else []
        options.headers = [*(_header(line.strip()) for line in lines if line.strip()), *(options.headers or ())]
    except ArgumentTypeError as error:
        raise UsageError(f"{HEADERS_VARIABLE}: {error}") from None
    given: dict[str, Any] = {name: getattr(options, name, None) for name in SmokeOptions.__dataclass_fields__}
    given |= {name: dict(given[name] or ()) for name in ("headers", "shapes")}
    return SmokeOptions(**{name: value for name, value in given.items() if value is not None})
