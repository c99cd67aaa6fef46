"""Small helpers for NumPy arrays."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Arrays of this many numbers stay in the processor's cache from one step of a pass to the next.
_CACHED_NUMBERS = 2**17


def frozen(values: Any, dtype: Any = float) -> Array:
    """A read-only copy."""
    array = np.array(values, dtype=dtype)
    array.flags.writeable = False
    return array


class ReadOnly:
    """A frozen dataclass whose arrays cannot be written to either."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray) and value.flags.writeable:
                object.__setattr__(self, name, frozen(value, value.dtype))


def slices(rows: int, width: int, numbers: int = _CACHED_NUMBERS) -> list[slice]:
    """Cut ``rows`` rows of ``width`` numbers into runs of about ``numbers`` numbers."""
    step = max(256, numbers // width)
    return [slice(start, start + step) for start in range(0, rows, step)]


def spaced(rows: int, stride: float) -> Array:
    """One row from each run of that length. A fixed stride could fall in step with their order."""
    starts = np.arange(0, rows, stride)
    chosen = (starts + np.random.default_rng(0).random(len(starts)) * stride).astype(np.intp)
    return chosen[chosen < rows]


def pick(values: Array | None, rows: Any) -> Any:
    """Those rows of an optional column."""
    if values is None:
        return None
    # For narrow rows, take is several times quicker than indexing. Other layouts it copies whole.
    by_position = isinstance(rows, np.ndarray) and rows.dtype.kind == "i"
    return values.take(rows, axis=0) if by_position and values.flags.c_contiguous else values[rows]


def one_hot(chosen: Array, size: int) -> Array:
    """The (size, rows) matrix that has a single 1 for each row."""
    return (np.arange(size)[:, None] == chosen).astype(float)


def rows_by_value(index: Array | None, count: int) -> list[Any]:
    """The rows at which an index holds 0, 1, ... Without an index, all the rows."""
    if index is None:
        return [slice(None)]
    order = np.argsort(index.astype(np.min_scalar_type(count)), kind="stable")
    return np.split(order, np.bincount(index, minlength=count).cumsum()[:-1])
