"""The keys and values of model.json, against the release's vLLM."""

import json
import re
from itertools import islice
from typing import Any

from tritonlint.artifacts.jsonfile import type_name
from tritonlint.backends.vllm import tables
from tritonlint.backends.vllm.arguments import KNOWN_VERSIONS, arguments
from tritonlint.ruleset import Model, Problem, Problems, Splice, limits, nearest, note, quote, releases, rule, safe
from tritonlint.ruleset import series, unsafe, warning

from ._engine import Engine, engines

_WANTED = {
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "str": "a string",
    "dict": "an object",
}
_SIZES = ("max_model_len", "max_num_batched_tokens", "max_num_seqs", "pipeline_parallel_size", "tensor_parallel_size")
_SUFFIX_FACTORS = {"": 1, "k": 1000, "K": 1024, "m": 1000**2, "M": 1024**2}
_TRUE_WORDS, _FALSE_WORDS = ("true", "yes", "on", "1"), ("false", "no", "off", "0")


@rule("engine-argument", each=engines)
def engine_argument(model: Model, engine: Engine) -> Problems:
    """A key of vLLM's `model.json` is not an engine argument in this release, or its value is not one that it takes.

    The file becomes the keyword arguments of `AsyncEngineArgs`. Nothing turns command-line flags or shorthand such
    as `32k` into those, and they change with each version of vLLM, so pass `--triton-version`. Names of devices and
    quantization methods are not judged, since a plugin may add its own.

    Server says:
        got an unexpected keyword argument

    Given:
        backend: "vllm"
    Bad:
        ==> 1/model.json
        {"model": "acme/chat", "max-model-len": 4096}
    Good:
        ==> 1/model.json
        {"model": "acme/chat", "max_model_len": 4096}
    """
    unknown = (key for key in engine.json.root if not engine.has(key))
    problems = [_unknown_key(model, engine, key) for key in islice(unknown, limits.FINDINGS_PER_FILE + 1)]
    yield from problems
    for key in engine.json.root:
        if (value := engine.get(key)) is not None and (problem := _wrong_value(engine, key, value)):
            yield problem
    if "model" not in engine.json.root and not problems:
        message = f"{tables.ARGUMENTS_FILE} names no model, so vLLM downloads and serves its small default one"
        yield warning(engine.json.file, message, 'add "model": a hub id, or a path on the server')


def _unknown_key(model: Model, engine: Engine, key: str) -> Problem:
    place, name = engine.json.key(key), key.strip().lstrip("-").replace("-", "_").lower()
    message, fix = f"{engine.label} has no engine argument {quote(key)}", None
    if of_other_release := name in arguments() and not engine.has(name):
        tags = [
            tag
            for tag, each in releases().items()
            if each.vllm in KNOWN_VERSIONS and arguments()[name].is_in(each.vllm)
        ]
        span = " to ".join(dict.fromkeys(tags[:1] + tags[-1:])) if arguments()[name].last else f"{tags[0]} and later"
        help = "remove it" + (
            f", or deploy on a release that has it ({span}) and pass --triton-version" if tags else ""
        )
    elif name in tables.SAMPLING_SETTINGS:
        help = "remove it: sampling settings go into each request's sampling_parameters"
    elif name in tables.HTTP_SERVER_OPTIONS:
        help = "remove it: it is an option of vLLM's own HTTP server, which Triton replaces"
    elif meant := nearest(name, filter(engine.has, arguments()), 0.85):
        help = f"write {quote(meant)}"
        if meant not in engine.json.root:
            edit = Splice(engine.json.source, place.start, place.end, json.dumps(meant))
            fix = (safe if meant == name else unsafe)(f"rename it to {meant}", [edit])
    else:
        help = "remove it: any other key than an engine argument fails the load"
    problem = engine.refusal(place, message, help, fix=fix)
    if of_other_release and model.is_checkout and not model.settings.triton_version:
        problem = problem._replace(severity="warning")  # the checkout's own image may be of such a release
    return problem if key.isidentifier() else problem._replace(severity="error")  # no version can have such a name


def _wrong_value(engine: Engine, key: str, value: Any) -> Problem | None:
    kind = arguments()[key].type
    is_number = type(value) in (int, float)
    if kind == "bool" and isinstance(value, str) and value.lower() in _TRUE_WORDS + _FALSE_WORDS:
        return _quoted_boolean(engine, key, value)
    if kind in ("int", "float") and isinstance(value, str) and (problem := _quoted_number(engine, key, value)):
        return problem
    fits = {
        "bool": value in (True, False),
        "int": is_number and value % 1 == 0,
        "float": is_number,
        "str": isinstance(value, str),
        "dict": isinstance(value, dict),
    }
    if fits.get(kind, True):
        return _out_of_range(engine, key, value)
    found = quote(value) if isinstance(value, str) else value if is_number else type_name(value)
    report = engine.refusal if key in tables.ALWAYS_USED and not isinstance(value, bool) else warning
    return report(engine.json.value(key), f"{key} takes {_WANTED[kind]}, not {found}", f"write {_WANTED[kind]}")


def _quoted_boolean(engine: Engine, key: str, value: str) -> Problem | None:
    if value.lower() in _TRUE_WORDS:
        return None
    place, help, fix = engine.json.value(key), "write false, without quotes", engine.set_to(key, False)
    if engine.numbers < tables.CONVERTS_BOOLEANS or key in tables.NEVER_CONVERTED:
        return warning(place, f"{engine.label} takes the string {quote(value)} for true, so {key} is on", help, fix=fix)
    return note(place, f"{key} is the string {quote(value)}, which older versions of vLLM take for true", help, fix=fix)


def _quoted_number(engine: Engine, key: str, value: str) -> Problem | None:
    match = re.fullmatch(r"(-?[0-9]{1,18}(?:\.[0-9]{1,18})?)([kKmM]?)", value)
    if match is None:
        return None
    meant = float(match[1]) * _SUFFIX_FACTORS[match[2]]
    meant = int(meant) if meant.is_integer() else meant
    if not match[2] and (problem := _out_of_range(engine, key, meant)):
        return problem
    place, help = engine.json.value(key), f"write {meant}, without quotes"
    if not match[2] and engine.numbers >= tables.CONVERTS_NUMBERS:
        message = f"{key} is the string {quote(value)}, which older versions of vLLM refuse"
        return note(place, message, help, fix=engine.set_to(key, meant))
    cause = "only the command line expands" if match[2] else f"{engine.label} does not convert"
    fails = key in tables.ALWAYS_USED and bool(match[2] or engine.numbers < tables.CONVERTS_BOOLEANS)
    fix = engine.set_to(key, meant, is_safe=fails and not match[2])
    return (engine.refusal if fails else warning)(
        place, f"{key} is the string {quote(value)}, which {cause}", help, fix=fix
    )


def _out_of_range(engine: Engine, key: str, value: Any) -> Problem | None:
    meant: object = None
    if key == "gpu_memory_utilization" and not 0 < value <= 1:
        wanted, meant = "a fraction above 0 and at most 1", value / 100 if 1 < value <= 100 else None
    elif key == "dtype" and value.lower() not in tables.DTYPES:
        name = value.lower().removeprefix("torch.")
        wanted, meant = series(tables.DTYPES, "or"), name if name in tables.DTYPES else tables.DTYPE_SYNONYMS.get(name)
    elif key == "max_model_len" and value == -1 and engine.numbers >= tables.FITS_LENGTH_TO_MEMORY:
        return None
    elif key in _SIZES and value < 1:
        wanted = "a number from 1 up"
    else:
        return None
    help, fix = (f"write {json.dumps(meant)}", engine.set_to(key, meant)) if meant else (f"write {wanted}", None)
    found = quote(value) if isinstance(value, str) else value
    return engine.refusal(engine.json.value(key), f"{key} takes {wanted}, not {found}", help, fix=fix)
