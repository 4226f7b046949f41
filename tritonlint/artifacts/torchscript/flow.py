"""Asks what forward() does with given inputs, and from that, what each input has to be."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from tritonlint import limits
from tritonlint.artifacts.torchscript.dispatch import DeviceClash, Stop
from tritonlint.artifacts.torchscript.interpreter import Follower, Invocation, Submodule
from tritonlint.artifacts.torchscript.program import Program
from tritonlint.artifacts.torchscript.values import INSTANCE, InputDict
from tritonlint.tensors.array import MOST_AXES, UNKNOWN, Array, Size, fixed
from tritonlint.tensors.calls import Refusal
from tritonlint.tensors.dtypes import BY_SCALAR_TYPE

RUN_STEPS = 500_000
PROBE_STEPS = 48_000  # for all the probes of one archive together; the runs with its config find what they miss
HIGHEST_RANK = 6  # a model that takes this rank is taken to take any higher one
_RANKS = range(1, HIGHEST_RANK + 1)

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
        self._follow(Follower(self._program, RUN_STEPS), self._call([table]))
        return table.reads

    def run(self, inputs: Mapping[str, Spec]) -> Passage:
        """An input that is left out may be anything."""
        key = tuple(inputs.items())
        if key not in self._outcomes:
            arrays = {name: _array(spec) for name, spec in inputs.items()}
            steps = min(RUN_STEPS, self._run_steps)
            interpreter = Follower(self._program, steps)
            self._outcomes[key] = self._follow(interpreter, self._forward(arrays))
            self._run_steps -= steps - interpreter.steps
        return self._outcomes[key]

    def demands(self, names: Sequence[str]) -> dict[str, Demands]:
        """Found by trying each dtype and each rank in turn. Steps that one input does not need are left to the next."""
        sites = self._sites(names) if len(names) > 1 else {}
        return {name: self._demands(name, sites.get(name), len(names) - done) for done, name in enumerate(names)}

    def _sites(self, names: Sequence[str]) -> dict[str, Invocation]:
        """The layer of its own that each input goes to. Probing that alone skips whatever the other inputs need."""
        arrays = {name: Array(device=INSTANCE) for name in names}
        interpreter = Follower(self._program, min(RUN_STEPS, PROBE_STEPS))
        self._follow(interpreter, self._forward(arrays))
        return {name: interpreter.sites[id(array)] for name, array in arrays.items() if id(array) in interpreter.sites}

    def _demands(self, name: str, site: Invocation | None, sharers: int) -> Demands:
        typed = {triton: Array(dtype, (Size(),), probed=True) for triton, dtype in _DTYPES.items()}  # never a scalar
        ranked = [Array(None, tuple(Size() for _ in range(rank)), True, probed=True) for rank in _RANKS]
        refusals: dict[Array, Refusal | None] = dict.fromkeys((*typed.values(), *ranked))
        share = self._probe_steps // sharers
        if site is not None:
            share -= self._probe(refusals, lambda array: site._replace(arguments=[site.arguments[0], array]), share)
        self._probe(refusals, lambda array: self._forward({name: array}), share)
        dtypes = tuple(triton for triton, array in typed.items() if refusals[array] is None)
        dtype_reason = next((failure.reason for array in typed.values() if (failure := refusals[array])), "")
        shapes: dict[int, tuple[Shape, str]] = {}
        rank_reason = ""
        for array in ranked:
            if failure := refusals[array]:
                rank_reason = rank_reason if shapes else failure.demand
            else:
                reasons = (size.reason for size in array.axes if isinstance(size, Size) and size.reason)
                shapes[len(array.axes)] = (tuple(map(fixed, array.axes)), next(reasons, rank_reason))
        return Demands(dtypes if dtype_reason else (), dtype_reason, shapes)

    def _probe(self, refusals: dict[Array, Refusal | None], site_for: Callable[[Array], Invocation], steps: int) -> int:
        """Try the arrays that nothing has refused yet, all equally far, and return the steps that it took."""
        arrays, spent = [array for array, failure in refusals.items() if failure is None], 0
        for array in arrays:
            interpreter = Follower(self._program, each := steps // len(arrays))
            refusals[array] = self._follow(interpreter, site_for(array)).failure
            spent += each - max(interpreter.steps, 0)
        self._probe_steps -= spent
        return spent

    def _forward(self, arrays: Mapping[str, Array]) -> Invocation:
        if self._takes_dict:
            return self._call([InputDict(dict(arrays), {})])
        blank = Array(device=INSTANCE)
        return self._call([arrays.get(name, blank) if name in self._tensors else UNKNOWN for name in self._names])

    def _call(self, arguments: Sequence[object]) -> Invocation:
        return Invocation(self._program.forward, [Submodule(self._program.root, ""), *arguments])

    @staticmethod
    def _follow(interpreter: Follower, site: Invocation) -> Passage:
        failure = None
        results: tuple[object, ...] = ()
        try:
            result = interpreter.follow(site)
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
