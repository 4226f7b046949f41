"""The builtins and standard functions that a model's set-up is commonly written with."""

import json
import os
from collections.abc import Callable
from functools import partial

from tritonlint.artifacts.python.library.arrays import ArrayValue
from tritonlint.artifacts.python.library.given_config import ConfigText
from tritonlint.artifacts.python.library.host import Host, behave, behaviour
from tritonlint.artifacts.python.machine.containers import Items, Table, from_data
from tritonlint.artifacts.python.machine.objects import Descriptor, Function, Instance
from tritonlint.artifacts.python.machine.scalars import (
    NONE,
    TEXT,
    Const,
    Scalar,
    as_text,
    boolean,
    computed,
    const,
    joined_path,
    literal,
    path_object,
    path_text,
)
from tritonlint.artifacts.python.machine.values import ANY, Arguments, Contents, Native, Value

_LONGEST_RANGE = 512
_IDENTITY = Native(lambda run, arguments: arguments.need(0))


@behaviour("abc.abstractmethod torch.no_grad torch.inference_mode functools.lru_cache functools.cache")
def _transparent(run: Host, arguments: Arguments) -> Value:
    return arguments.need(0) if isinstance(arguments.get(0), Function | Descriptor) else _IDENTITY


@behaviour("str", "os.fspath")
def _str(run: Host, arguments: Arguments) -> Value:
    return as_text(arguments.need(0)) if len(list(arguments)) == 1 else TEXT


def _number(kind: type, run: Host, arguments: Arguments) -> Value:
    value = arguments.need(0)
    if isinstance(value, Table) and "string_value" in value.entries:
        run.value_fault(f"{kind.__name__} is given a parameter's dictionary, not its value", 'add ["string_value"]')
    result = computed(kind, value.value) if isinstance(value, Const) and len(list(arguments)) == 1 else ANY
    return Scalar(kind) if result is ANY else result


def _quantify(decisive: bool, run: Host, arguments: Arguments) -> Value:
    contents = arguments.need(0).members(run)
    answers = {item.truth(run) for item in contents.items}
    if answers <= {not decisive}:
        return boolean(not decisive)
    return boolean(decisive if decisive in answers and contents.exact else None)


@behaviour("len")
def _len(run: Host, arguments: Arguments) -> Value:
    value = arguments.need(0)
    if isinstance(value, ArrayValue):
        value = value.sizes(run).item(run, const(0))
        return Scalar(int) if value is ANY else value
    if isinstance(value, Items | Table) and (contents := value.members(run)).exact:
        return const(len(contents.items))
    return Scalar(int)


@behaviour("range")
def _range(run: Host, arguments: Arguments) -> Value:
    bounds = [number for value in arguments if (number := literal(value, int)) is not None]
    known = 1 <= len(bounds) == len(arguments.positional) <= 3 and bounds[2:] != [0] and not arguments.open
    if known and len(numbers := range(*bounds)[: _LONGEST_RANGE + 1]) <= _LONGEST_RANGE:
        run.spend(len(numbers) // 8)
        return Items(map(const, numbers), kind=tuple)
    return Items([Scalar(int)], False, tuple)


def _collection(kind: type, keeps_order: bool, run: Host, arguments: Arguments) -> Value:
    source = arguments.get(0)
    contents = source.members(run) if source else Contents()
    return Items(contents.items, contents.exact and (keeps_order or len(contents.items) < 2), kind)


@behaviour("dict", "collections.OrderedDict")
def _dict(run: Host, arguments: Arguments) -> Value:
    table = Table()
    table.method(run, "update", arguments)
    return table


@behaviour("enumerate")
def _enumerate(run: Host, arguments: Arguments) -> Value:
    contents, start = arguments.need(0).members(run), literal(arguments.get(1, "start") or const(0), int)
    run.spend(len(contents.items) // 2)
    pairs = (
        Items([const(start + index) if contents.exact and start is not None else Scalar(int), item], kind=tuple)
        for index, item in enumerate(contents.items)
    )
    return Items(pairs, contents.exact, tuple)


@behaviour("zip")
def _zip(run: Host, arguments: Arguments) -> Value:
    columns = [value.members(run) for value in arguments.positional]
    if arguments.open:
        return run.unknown(arguments)
    if all(column.exact for column in columns):
        return Items((Items(row, kind=tuple) for row in zip(*(c.items for c in columns), strict=False)), kind=tuple)
    return Items([Items((column.any_item for column in columns), kind=tuple)], False, tuple)


@behaviour("map")
def _map(run: Host, arguments: Arguments) -> Value:
    if len(arguments.positional) != 2:
        return run.unknown(arguments)
    function, contents = arguments.need(0), arguments.need(1).members(run)
    results = Items(kind=tuple)
    run.for_each(contents, lambda item: results.extend(run, Contents((function.call(run, Arguments([item])),))))
    return results


@behaviour("asyncio.gather")
def _gather(run: Host, arguments: Arguments) -> Value:
    return run.unknown(arguments) if arguments.open or arguments.keywords else Items(arguments.positional)


@behaviour("hasattr")
def _hasattr(run: Host, arguments: Arguments) -> Value:
    owner, name = arguments.need(0), literal(arguments.get(1), str)
    return boolean(owner.has(name) if isinstance(owner, Instance) and name else None)


@behaviour("getattr")
def _getattr(run: Host, arguments: Arguments) -> Value:
    owner, name, default = arguments.need(0), literal(arguments.get(1), str), arguments.get(2)
    if name is None:
        return run.unknown(arguments)
    present = True if default is None else owner.has(name) if isinstance(owner, Instance) else None
    if present is not None:
        return owner.attribute(run, name) if present else default or ANY
    with run.catching(["AttributeError"]):
        return run.either(lambda: owner.attribute(run, name), lambda: default)


@behaviour("setattr")
def _setattr(run: Host, arguments: Arguments) -> Value:
    if (name := literal(arguments.get(1), str)) is None:
        return run.unknown(arguments)
    arguments.need(0).set_attribute(run, name, arguments.need(2))
    return NONE


@behaviour("json.loads")
def _loads(run: Host, arguments: Arguments) -> Value:
    text = arguments.need(0)
    if arguments.keywords:
        return ANY
    if isinstance(text, ConfigText):
        return text.parsed(run)
    try:
        run.spend(len(literal(text, str) or "") // 4)
        return from_data(json.loads(literal(text, str) or ""))
    except (ValueError, RecursionError):
        return ANY


def _of_path(function: Callable[[str], str], run: Host, arguments: Arguments) -> Value:
    text = path_text(arguments.get(0))
    return const(function(text)) if text and os.path.isabs(text) else ANY


behave(
    {
        "print isinstance type id min max sum callable pprint.pprint": lambda run, arguments: ANY,  # they only read
        "repr json.dumps": lambda run, arguments: TEXT,
        "bool": lambda run, arguments: boolean(arguments.need(0).truth(run)),
        "any": partial(_quantify, True),
        "all": partial(_quantify, False),
        "sorted reversed": partial(_collection, list, False),
        "staticmethod": lambda run, arguments: Descriptor("staticmethod", arguments.need(0)),
        "classmethod": lambda run, arguments: Descriptor("classmethod", arguments.need(0)),
        "property": lambda run, arguments: Descriptor("property", arguments.need(0)),
        "functools.wraps": lambda run, arguments: _IDENTITY,
        "pathlib.Path": lambda run, arguments: path_object(arguments),
        "os.path.join": lambda run, arguments: joined_path(arguments),
        "os.path.abspath os.path.realpath os.path.normpath": partial(_of_path, os.path.normpath),
        "os.path.dirname": partial(_of_path, os.path.dirname),
        "os.path.basename": partial(_of_path, os.path.basename),
        **{kind.__name__: partial(_number, kind) for kind in (int, float)},
        **{kind.__name__: partial(_collection, kind, True) for kind in (list, tuple, set)},
    }
)
