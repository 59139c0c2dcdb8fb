"""Checkpoints: JSON and named arrays in one NumPy archive. Nothing in them is pickled."""

import io
import json
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from coevo.core.arrays import Floats
from coevo.core.errors import InvalidArgument

FORMAT = 1


def write_checkpoint(state: dict[str, Any], arrays: Mapping[str, Floats]) -> bytes:
    """The same content gives the same bytes: `np.savez` would stamp the time on them."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("state.json"), json.dumps({"format": FORMAT, **state}))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.save(member, array, allow_pickle=False)
    return buffer.getvalue()


def read_checkpoint(checkpoint: bytes) -> tuple[dict[str, Any], dict[str, Floats]]:
    try:
        with np.load(io.BytesIO(checkpoint), allow_pickle=False) as archive:
            arrays = dict(archive)
        state = json.loads(arrays.pop("state.json"))
        found = state["format"]
    except MemoryError:
        raise
    except Exception:  # Each method of compression that a damaged header may name has errors of its own.
        raise InvalidArgument("this checkpoint is damaged, or was not written by coevo") from None
    if found != FORMAT:
        raise InvalidArgument(f"this checkpoint has format {found}; upgrade coevo to resume it")
    return state, arrays
