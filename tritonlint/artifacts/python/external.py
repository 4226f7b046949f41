"""Names that the model imports from elsewhere, and the table of those whose behaviour is known."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tritonlint.artifacts.python.scalars import const
from tritonlint.artifacts.python.values import ANY, Arguments, Value
from tritonlint.triton.python import UTILS, UTILS_CONSTANTS, UTILS_NAMES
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
# These neither keep nor change the containers that they are given.
_READ_ONLY = ("numpy.", "torch.", "math.", "os.path.", "logging.", f"{UTILS}.Logger.")
_PRECISION_SWITCHES = ("autocast", "set_default_dtype", "set_default_tensor_type")


def behaviour(*names: str) -> Callable[[Behaviour], Behaviour]:
    """Say what calling these dotted names does."""

    def register(function: Behaviour) -> Behaviour:
        BEHAVIOURS.update(dict.fromkeys(names, function))
        return function

    return register


@dataclass(frozen=True)
class External(Value):
    """A builtin, or something from an installed package, by its dotted name."""

    name: str

    def attribute(self, run: Run, name: str) -> Value:
        if self.name == UTILS and name not in UTILS_NAMES and not name.startswith("__") and not run.patches_utils:
            meant = nearest(name, sorted(UTILS_NAMES), 0.6)
            help = f"write {meant}" if meant else "use a name that the backend provides"
            run.fault("code", "AttributeError", f"{UTILS} has no {name}", help)
            return ANY
        dotted = f"{self.name}.{name}"
        if dotted in _CONSTANTS:
            return const(_CONSTANTS[dotted])
        return External(dotted) if len(dotted) < _LONGEST_NAME else ANY

    def set_attribute(self, run: Run, name: str, value: Value) -> None:
        run.patches_utils |= self.name == UTILS
        run.escape(value)

    def call(self, run: Run, arguments: Arguments) -> Value:
        if self.name in BEHAVIOURS:
            return BEHAVIOURS[self.name](run, arguments)
        if self.name.startswith("transformers.") and self.name.endswith(".from_pretrained"):
            from tritonlint.artifacts.python.pretrained import from_pretrained

            return from_pretrained(run, self.name.split(".")[-2], arguments)
        run.sets_precision |= self.name.endswith(_PRECISION_SWITCHES)
        if self.name.startswith(_READ_ONLY) and not self.name.endswith("shuffle"):
            return run.unknown(Arguments([value for value in arguments if not value.is_data]))
        return run.unknown(arguments)
