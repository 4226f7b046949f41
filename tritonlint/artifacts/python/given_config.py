"""The model's config, as its code gets to see it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tritonlint.artifacts.python.containers import Table, from_data
from tritonlint.artifacts.python.scalars import NONE, literal
from tritonlint.artifacts.python.values import UNSET, Absent, Known, Value
from tritonlint.wording import nearest, quote

if TYPE_CHECKING:
    from tritonlint.artifacts.python.run import Run


@dataclass(frozen=True, eq=False)
class ConfigText(Known):
    """The JSON text in args["model_config"]. In `data`, None marks a field that is known to be absent."""

    data: dict[Any, Any]

    def parsed(self, run: Run) -> Table:
        table = from_data(self.data)
        assert isinstance(table, Table)
        run.spend(len(repr(self.data)) // 100)
        if isinstance(parameters := table.entries.get("parameters"), Table):
            table.entries["parameters"] = Parameters(parameters.entries)
        return Config(table.entries)


class Config(Table):
    def get(self, key: Value) -> Value:
        found = super().get(key)
        return UNSET if found == NONE else found


class Parameters(Table):
    """The `parameters` of the model's config."""

    def absent(self, run: Run, key: Value) -> Value:
        name = literal(key, str)
        if name is None:
            return NONE
        meant = nearest(name, (key for key in self.entries if isinstance(key, str)))
        block = f'parameters {{ key: {quote(name)} value {{ string_value: "…" }} }}'
        help = f"the config has {quote(meant)}: use one name in both" if meant else f"add {block}"
        message = f"the code needs the parameter {quote(name)}, which the config does not have"
        return Absent("parameter", name, run.place, message, help)
