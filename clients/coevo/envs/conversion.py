"""Lets text and tasks through Gymnasium's array conversion, on which `NumpyToTorch` and its like stand.

Left alone, it garbles a string, such as a `task_id`, and fails on a vector environment's column of objects.
"""

from pathlib import PurePath
from types import ModuleType
from typing import Any

import numpy as np
from gymnasium.error import DependencyNotInstalled
from numpy.typing import NDArray

from coevo.families.base import Task


def register_conversions() -> None:
    try:
        from gymnasium.wrappers.array_conversion import array_conversion
    except ImportError, DependencyNotInstalled:
        return  # Then none of those wrappers can be used.
    convert_numbers = array_conversion.dispatch(np.ndarray)

    @array_conversion.register(str | PurePath | Task)
    def keep(value: object, xp: ModuleType, device: object = None) -> object:
        return value

    @array_conversion.register(np.ndarray)
    def convert_array(array: NDArray[Any], xp: ModuleType, device: object = None) -> Any:
        if array.dtype != object:
            return convert_numbers(array, xp, device)
        converted = (array_conversion(each, xp, device) for each in array.flat)
        return np.fromiter(converted, object, array.size).reshape(array.shape)
