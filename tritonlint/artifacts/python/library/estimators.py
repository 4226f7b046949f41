"""scikit-learn's fitted estimators, as far as their pickles tell what they take and give."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from tritonlint.artifacts.pickled import Record, array_of, read_pickle
from tritonlint.artifacts.python.library.array_functions import as_array
from tritonlint.artifacts.python.library.array_types import dtype_of
from tritonlint.artifacts.python.library.arrays import ArrayValue
from tritonlint.artifacts.python.library.host import Host
from tritonlint.artifacts.python.library.model_shapes import demand_shape
from tritonlint.artifacts.python.machine.containers import Items
from tritonlint.artifacts.python.machine.scalars import const
from tritonlint.artifacts.python.machine.values import ANY, Arguments, Context, Known, Member, Value
from tritonlint.errors import NotChecked, Unreadable
from tritonlint.storage.files import File
from tritonlint.tensors.array import Array, Axis, Size
from tritonlint.tensors.dialects import NUMPY
from tritonlint.tensors.dtypes import FP32, FP64, OBJECT, UNICODE, DType
from tritonlint.tensors.signature import Evidence

# The modules whose estimators check the number of features. The first always predict in float64.
_IN_FLOAT64 = ("ensemble._forest.", "ensemble._gb.", "ensemble._hist_gradient_boosting.", "tree.", "svm._classes.SV")
_SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "Normalizer")
_CHECKING = (
    *_IN_FLOAT64,
    *"linear_model. svm. neighbors. naive_bayes. neural_network. cluster._kmeans. decomposition._pca.".split(),
    *"discriminant_analysis. ensemble._iforest. impute._base. preprocessing._data.".split(),
)
_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function", "transform", "score_samples")
_MOST_STEPS = 20


def load_estimator(run: Host, file: File) -> Value:
    run.spend(5000)
    with suppress(Unreadable, NotChecked):
        if (steps := _steps(read_pickle(file))) and any(map(_is_known, steps)):
            return Estimator(run, file.name, steps)
    return ANY


def _steps(record: Any) -> list[Record]:
    if isinstance(record, Record) and record.maker.startswith("sklearn.model_selection."):
        record = record.get("best_estimator_")
    if not isinstance(record, Record):
        return []
    pairs = record.get("steps") if record.maker == "sklearn.pipeline.Pipeline" else [("", record)]
    steps = (
        [pair[1] for pair in pairs if isinstance(pair, tuple | list) and pair[1:]] if isinstance(pairs, list) else []
    )
    return steps if len(steps) <= _MOST_STEPS and all(isinstance(step, Record) for step in steps) else []


def _is_in(record: Record, modules: tuple[str, ...]) -> bool:
    return record.maker.startswith(tuple(f"sklearn.{module}" for module in modules))


def _is_known(record: Record) -> bool:
    return _is_in(record, _CHECKING) and type(record.get("n_features_in_")) is int


def _dtype(code: str) -> DType | None:
    return {"O": OBJECT, "U": UNICODE}.get(code[:1]) or dtype_of(const(code))


@dataclass(eq=False)
class Estimator(Known):
    """The steps of a pipeline, or a single one. Once the code may have fitted it again, nothing is known of it."""

    host: Host
    file_name: str
    steps: list[Record]
    mutable = True

    def attribute(self, run: Context, name: str) -> Value:
        if name == "classes_" and self.steps and (classes := array_of(self.steps[-1].get(name))):
            return ArrayValue(NUMPY, Array(_dtype(classes[0]), classes[1], True))
        return Member(self, name)

    def escape(self, run: Context) -> None:
        self.steps = []

    def method(self, run: Context, name: str, arguments: Arguments) -> Value:
        if name not in _METHODS or not self.steps:
            return super().method(run, name, arguments)
        first, last, given = self.steps[0], self.steps[-1], arguments.need(0, "X")
        rows = as_array(self.host, NUMPY, given) if isinstance(given, ArrayValue | Items) else ArrayValue(NUMPY)
        if _is_known(first):
            features = first.get("n_features_in_")
            evidence = f"{self.file_name} was fitted on {features} features"
            if not demand_shape(run, rows, "X", ("batch", features), True, evidence):
                return ANY
        if not _is_known(last) or len(list(arguments)) != 1:
            return ANY
        count = rows.tensor.axes[0] if len(rows.shape or ()) == 2 and not rows.rank_assumed else Size()
        result = _result(last, name, rows.dtype if first is last else None)
        if result is None:
            return ANY
        dtype, widths = result
        subject = f"{name} of the {last.maker.rpartition('.')[2]} in {self.file_name}"
        array = ArrayValue(NUMPY, Array(dtype, (count, *widths), True), dtype_evidence=f"{subject} gives that")
        return replace(array, shape_evidence=Evidence(f"{subject} gives {widths[0] if widths else 1} for each row"))


def _result(step: Record, method: str, given: DType | None) -> tuple[DType | None, tuple[Axis, ...]] | None:
    """The type of a method's result, and its axes after the rows."""
    classes, weights = array_of(step.get("classes_")), array_of(step.get("coef_"))
    is_double = _is_in(step, _IN_FLOAT64) or (weights is not None and weights[0] == "f8" and given == FP64)
    real = FP64 if is_double else None
    if method == "transform":
        kept = given if given in (FP32, FP64) else None
        if step.maker.endswith(_SCALERS):
            return kept, (step.get("n_features_in_"),)
        return (None, (width,)) if type(width := step.get("n_components_")) is int else None
    if step.get("n_outputs_") not in (None, 1) or step.get("outputs_2d_") or _is_in(step, ("neural_network.",)):
        return None  # several targets, or labels, may be predicted at once
    if classes and len(classes[1]) == 1 and not step.maker.endswith(("RidgeClassifier", "RidgeClassifierCV")):
        return (_dtype(classes[0]), ()) if method == "predict" else (real, classes[1]) if "proba" in method else None
    if method == "predict" and not classes and (_is_in(step, _IN_FLOAT64) or (weights and len(weights[1]) == 1)):
        return real, ()
    return None
