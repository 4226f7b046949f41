"""How two arrays differ."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tritonlint.wording import quote

Answer = dict[str, NDArray[Any]]  # each output of a request; of a stream, flat and joined


class Tolerance(NamedTuple):
    """A float may be off by atol + rtol * |expected|. Other types must be equal."""

    rtol: float = 1e-3
    atol: float = 1e-4


def distances(expected: NDArray[Any], actual: NDArray[Any]) -> NDArray[np.float64]:
    """How far each element is off. NaN equals NaN, and unequal strings are infinitely far apart."""
    if expected.dtype.kind == "O":
        return np.where(expected == actual, 0.0, np.inf)
    with np.errstate(invalid="ignore"):
        gaps = np.abs(expected.astype(np.float64) - actual.astype(np.float64))
    same = (expected == actual) | (np.isnan(expected) & np.isnan(actual))
    return np.where(same, 0.0, np.where(gaps > 0, gaps, np.inf))


def difference(expected: NDArray[Any], actual: NDArray[Any], tolerance: Tolerance) -> str | None:
    """Where and by how much `actual` is off, if it is. A flat `expected` fits any shape of its size."""
    if expected.size != actual.size or (expected.ndim > 1 and expected.squeeze().shape != actual.squeeze().shape):
        return f"has the shape {list(actual.shape)}, not {list(expected.shape)}"
    expected = expected.reshape(actual.shape)
    gaps = distances(expected, actual)
    allowed = tolerance.atol + tolerance.rtol * magnitudes(expected) if expected.dtype.kind == "f" else 0
    if not (wrong := gaps > allowed).any():
        return None
    worst = np.unravel_index(np.where(wrong, gaps, 0).argmax(), actual.shape)
    by = f", off by {gaps[worst]:.3g}" if np.isfinite(gaps[worst]) else ""
    return (
        f"is {_shown(actual[worst])} at {list(map(int, worst))}, not {_shown(expected[worst])}{by} "
        f"({wrong.sum():,} of {wrong.size:,} values differ)"
    )


def magnitudes(values: NDArray[Any]) -> NDArray[np.float64]:
    return np.nan_to_num(np.abs(values.astype(np.float64)), posinf=0.0)


def _shown(value: Any) -> str:
    if isinstance(value, bytes):
        return quote(value.decode("utf-8", "surrogateescape"))
    return f"{value:.6g}" if isinstance(value, np.floating) else str(value)
