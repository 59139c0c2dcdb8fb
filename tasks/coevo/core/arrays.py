"""Array types, and the one form in which arrays may reach a kernel."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coevo.core.errors import InvalidArgument

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Ints = NDArray[np.int32]


def finite_array[Scalar: np.generic](name: str, values: ArrayLike, dtype: type[Scalar]) -> NDArray[Scalar]:
    """`values` as a finite, contiguous and writable array: other layouts would compile kernels again."""
    try:
        with np.errstate(over="ignore"):
            array: NDArray[Scalar] = np.require(values, dtype, ["C", "A", "W", "E"])
    except TypeError, ValueError, OverflowError:
        raise InvalidArgument(f"{name} must be a rectangular array of numbers") from None
    if not np.isfinite(array).all():
        raise InvalidArgument(f"{name} must be finite, but hold NaN, infinity or a value too large")
    return array
