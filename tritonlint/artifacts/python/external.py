"""Names that the model imports from elsewhere, and the table of those whose behaviour is known."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tritonlint.artifacts.python.scalars import const
from tritonlint.artifacts.python.values import ANY, Arguments, Value
from tritonlint.triton.python import MEMBERS, UTILS, UTILS_CONSTANTS
from tritonlint.wording import nearest

if TYPE_CHECKING:
    from tritonlint.artifacts.python.run import Run

Behaviour = Callable[["Run", Arguments], Value]
BEHAVIOURS: dict[str, Behaviour] = {}
_LONGEST_NAME = 200
_CONSTANTS = {
    **{f"{UTILS}.{name}": value for name, value in UTILS_CONSTANTS.items()},
    "numpy.newaxis": None,
    "os.sep": "/",
    "os.path.sep": "/",
    "os.pardir": "..",
    "typing.TYPE_CHECKING": False,
}
_LOGGERS = ("logging.", f"{UTILS}.Logger.")
_KEEP_NO_CONTAINERS = ("numpy.", "torch.", "math.")
_PRECISION_SWITCHES = ("autocast", "set_default_dtype", "set_default_tensor_type")


def behaviour(*names: str) -> Callable[[Behaviour], Behaviour]:
    """Say what calling these dotted names does."""

    def register(function: Behaviour) -> Behaviour:
        BEHAVIOURS.update(dict.fromkeys(names, function))
        return function

    return register


def is_offered(run: Run, owner: str, name: str) -> bool:
    """Whether the backend's module or class of this dotted name may have the attribute. If not, that is a fault."""
    if owner not in MEMBERS or name in MEMBERS[owner] or name.startswith("__"):
        return True
    meant = nearest(name, sorted(each for each in MEMBERS[owner] if each.isupper() == name.isupper()), 0.6)
    help = f"write {meant}" if meant else "use a name that the backend provides"
    run.fault("code", "AttributeError", f"{owner} has no {name}", help)
    return False


@dataclass(frozen=True)
class External(Value):
    """A builtin, or something from an installed package, by its dotted name."""

    name: str

    def attribute(self, run: Run, name: str) -> Value:
        if not (run.patches_utils or is_offered(run, self.name, name)):
            return ANY
        dotted = f"{self.name}.{name}"
        if dotted in _CONSTANTS:
            return const(_CONSTANTS[dotted])
        return External(dotted) if len(dotted) < _LONGEST_NAME else ANY

    def set_attribute(self, run: Run, name: str, value: Value) -> None:
        run.patches_utils |= self.name in MEMBERS
        run.escape(value)

    def call(self, run: Run, arguments: Arguments) -> Value:
        if self.name in BEHAVIOURS:
            return BEHAVIOURS[self.name](run, arguments)
        if self.name.startswith("transformers.") and self.name.endswith(".from_pretrained"):
            from tritonlint.artifacts.python.pretrained import from_pretrained

            return from_pretrained(run, self.name.split(".")[-2], arguments)
        run.sets_precision |= self.name.endswith(_PRECISION_SWITCHES)
        if self.name.startswith(_LOGGERS):
            return ANY
        if self.name.startswith(_KEEP_NO_CONTAINERS) and not self.name.endswith("shuffle"):
            return run.unknown(Arguments([value for value in arguments if not (value.is_data and value.mutable)]))
        return run.unknown(arguments)
