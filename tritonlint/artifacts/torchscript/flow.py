"""Asks what forward() does with given inputs, and from that, what each input has to be."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tritonlint import limits
from tritonlint.artifacts.torchscript.dispatch import DeviceClash, Stop
from tritonlint.artifacts.torchscript.interpreter import Follower
from tritonlint.artifacts.torchscript.program import Program
from tritonlint.artifacts.torchscript.values import INSTANCE, InputDict
from tritonlint.tensors.array import MOST_AXES, UNKNOWN, Array, Size, fixed
from tritonlint.tensors.calls import Refusal
from tritonlint.tensors.dtypes import BY_SCALAR_TYPE

RUN_STEPS = 500_000
PROBE_STEPS = 600_000  # for all the probes of one archive together
HIGHEST_RANK = 6  # a model that takes this rank is taken to take any higher one

Shape = tuple[int | None, ...]
_DTYPES = {dtype.triton: dtype for dtype in BY_SCALAR_TYPE.values()}


class Spec(NamedTuple):
    """What is known of a tensor: its Triton type and last axes, all of them if `ranked`."""

    dtype: str | None = None
    shape: Shape = ()
    ranked: bool = False
    origin: str = ""


class Passage(NamedTuple):
    """`outputs` has each item of a returned tuple, with None where the code returns None. It is empty if unknown."""

    failure: Refusal | None = None
    outputs: tuple[Spec | None, ...] = ()
    devices: tuple[str, ...] = ()
    clashes: tuple[DeviceClash, ...] = ()
    hazard: str = ""


class Demands(NamedTuple):
    """What one input must be, whatever the others are. `dtypes` is empty if any will do.

    `shapes` has the sizes needed at each rank that can work, with the reason for them.
    """

    dtypes: tuple[str, ...]
    dtype_reason: str
    shapes: Mapping[int, tuple[Shape, str]]


class Flow:
    """`names` are forward()'s arguments; or, if it takes one dict, the keys that it reads."""

    def __init__(self, program: Program, names: Sequence[str], tensors: Sequence[str], takes_dict: bool) -> None:
        self._program = program
        self._names = names
        self._tensors = set(tensors)
        self._takes_dict = takes_dict
        self._run_steps = limits.TORCHSCRIPT_STEPS
        self._probe_steps = PROBE_STEPS
        self._outcomes: dict[tuple[tuple[str, Spec], ...], Passage] = {}

    def dict_keys(self) -> dict[str, bool]:
        """The keys that forward() reads from its dict, and whether each is read for every request."""
        table = InputDict({}, {})
        self._follow(Follower(self._program, RUN_STEPS), [table])
        return table.reads

    def run(self, inputs: Mapping[str, Spec]) -> Passage:
        """An input that is left out may be anything."""
        key = tuple(inputs.items())
        if key not in self._outcomes:
            arrays = {name: _array(spec) for name, spec in inputs.items()}
            steps = min(RUN_STEPS, self._run_steps)
            interpreter = Follower(self._program, steps)
            self._outcomes[key] = self._follow(interpreter, self._arguments(arrays))
            self._run_steps -= steps - interpreter.steps
        return self._outcomes[key]

    def demands(self, name: str) -> Demands:
        """Found by trying each dtype and each rank in turn."""
        refusals = {
            triton: self._probe(name, Array(dtype, (Size(),)))  # Triton sends no scalars
            for triton, dtype in _DTYPES.items()
        }
        dtypes = tuple(dtype for dtype, failure in refusals.items() if failure is None)
        dtype_reason = next((failure.reason for failure in refusals.values() if failure), "")
        shapes: dict[int, tuple[Shape, str]] = {}
        rank_reason = ""
        for rank in range(1, HIGHEST_RANK + 1):
            sizes = tuple(Size() for _ in range(rank))
            if failure := self._probe(name, Array(None, sizes, True)):
                rank_reason = rank_reason if shapes else failure.demand
            else:
                reason = next((size.reason for size in sizes if size.reason), rank_reason)
                shapes[rank] = (tuple(map(fixed, sizes)), reason)
        return Demands(dtypes if dtype_reason else (), dtype_reason, shapes)

    def _probe(self, name: str, array: Array) -> Refusal | None:
        if self._probe_steps <= 0:
            return None
        self._probe_steps -= len(self._names)
        interpreter = Follower(self._program, self._probe_steps)
        outcome = self._follow(interpreter, self._arguments({name: array._replace(probed=True)}))
        self._probe_steps = interpreter.steps
        return outcome.failure

    def _arguments(self, arrays: Mapping[str, Array]) -> list[object]:
        if self._takes_dict:
            return [InputDict(dict(arrays), {})]
        blank = Array(None, (), False, INSTANCE)
        return [arrays.get(name, blank) if name in self._tensors else UNKNOWN for name in self._names]

    @staticmethod
    def _follow(interpreter: Follower, arguments: Sequence[object]) -> Passage:
        failure = None
        results: tuple[object, ...] = ()
        try:
            result = interpreter.forward(arguments)
            results = result if type(result) is tuple else () if result is UNKNOWN else (result,)
        except Refusal as raised:
            failure = raised.with_traceback(None)
        except Stop:
            pass
        outputs = tuple(None if result is None else _spec(result) for result in results)
        return Passage(
            failure, outputs, tuple(interpreter.devices), tuple(interpreter.clashes.values()), interpreter.hazard
        )


def _array(spec: Spec) -> Array:
    dtype = _DTYPES.get(spec.dtype or "")
    if len(spec.shape) > MOST_AXES:
        return Array(dtype, device=INSTANCE)
    axes = tuple(Size() if size is None else size for size in spec.shape or (None,))
    return Array(dtype, axes, spec.ranked and bool(spec.shape), INSTANCE)


def _spec(value: object) -> Spec:
    if not isinstance(value, Array):
        return Spec()
    dtype = None if value.dtype is None else value.dtype.triton
    return Spec(dtype, tuple(map(fixed, value.axes)), value.ranked, value.origin)
