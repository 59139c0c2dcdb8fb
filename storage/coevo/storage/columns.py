"""Column types that give back exactly what was stored."""

import io
import json
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Dialect, LargeBinary, Text, TypeDecorator

# Where the line of text that ends a .npy header begins.
_HEADER_TEXT = 10


class Time(TypeDecorator[datetime]):
    """ISO 8601 text in UTC. SQLAlchemy's own type drops the zone on SQLite."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> str | None:
        return None if value is None else value.astimezone(UTC).isoformat(timespec="microseconds")

    def process_result_value(self, value: str | None, dialect: Dialect) -> datetime | None:
        return None if value is None else datetime.fromisoformat(value)


class Json(TypeDecorator[Any]):
    """JSON text. An outermost list comes back as a tuple."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else json.dumps(value, separators=(",", ":"), allow_nan=False)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        content = None if value is None else json.loads(value)
        return tuple(content) if isinstance(content, list) else content


class Array(TypeDecorator[NDArray[Any]]):
    """An array in NumPy's .npy format, which records its type and shape."""

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: NDArray[Any] | None, dialect: Dialect) -> bytes | None:
        if value is None:
            return None
        buffer = io.BytesIO()
        np.save(buffer, value, allow_pickle=False)
        return buffer.getvalue()

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> Any:
        if value is None:
            return None
        start = value.index(b"\n", _HEADER_TEXT) + 1
        shape, fortran_order, dtype = _array_header(value[:start])
        return (
            np.frombuffer(value, dtype, offset=start)
            .reshape(shape, order="F" if fortran_order else "C")
            .copy()
        )


@lru_cache(256)
def _array_header(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    # Parsing a header takes longer than all the rest of a row, and most rows have the same one.
    file = io.BytesIO(header)
    np.lib.format.read_magic(file)
    return np.lib.format.read_array_header_1_0(file)
