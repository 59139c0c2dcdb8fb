"""Names, JSON objects and content ids, in the one form that is compared and stored."""

import hashlib
import json
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from coevo.core.errors import MAX_NAME, Conflict, InvalidArgument, quote

MAX_JSON_DEPTH = 200
MAX_JSON_BYTES = 64 * 2**10

JsonObject = dict[str, Any]


def check_name(what: str, name: object) -> None:
    """Refuse anything but a short line of printable text."""
    if not isinstance(name, str) or not name.strip() or len(name) > MAX_NAME or not name.isprintable():
        raise InvalidArgument(f"{what} must be 1 to {MAX_NAME} printable characters, not {quote(name)}")


def dump_json(content: object) -> str:
    """The canonical text of a small JSON object. NumPy values count as the numbers that they hold."""
    if not isinstance(content, dict):
        raise InvalidArgument(f"a JSON object is needed, not {quote(content)}")
    try:
        text = json.dumps(content, sort_keys=True, separators=(",", ":"), allow_nan=False, default=_plain)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidArgument(f"a JSON object holds only plain, finite values: {error}") from None
    if len(text) > MAX_JSON_BYTES:
        raise InvalidArgument(f"a JSON object may take at most {MAX_JSON_BYTES:,} bytes, not {len(text):,}")
    return text


def load_json(text: str) -> JsonObject:
    """The object in JSON text, if `dump_json` accepts it."""
    if len(text) > MAX_JSON_BYTES:
        raise InvalidArgument(f"a JSON object may take at most {MAX_JSON_BYTES:,} bytes, not {len(text):,}")
    try:
        content: JsonObject = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidArgument(f"{quote(text)} is not valid JSON: {error}") from None
    dump_json(content)
    # What only just fits on the server's stack would not fit on a reader's.
    level: list[Any] = [content]
    for _ in range(MAX_JSON_DEPTH):
        parts = (each.values() if isinstance(each, dict) else each for each in level)
        if not (level := [each for part in parts for each in part if isinstance(each, dict | list)]):
            return content
    raise InvalidArgument(f"a JSON object may be nested at most {MAX_JSON_DEPTH} deep")


def flatten(content: JsonObject, prefix: str = "") -> JsonObject:
    """Nested values by their dotted names."""
    flat: JsonObject = {}
    for name, value in content.items():
        flat |= flatten(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def check_same_settings(run: str, stored: JsonObject, asked: JsonObject) -> None:
    """Refuse to continue a run with other settings than it has, and name them."""
    sides = flatten(stored), flatten(asked)
    differences = []
    for name in sorted(sides[0].keys() | sides[1].keys()):
        if sides[0].get(name, ...) != sides[1].get(name, ...):
            was, now = (quote(side[name]) if name in side else "unset" for side in sides)
            differences.append(f"{name} was {was} and is now {now}")
    if differences:
        raise Conflict(
            f"run {quote(run)} has other settings, so give the same ones or choose another name: "
            + "; ".join(differences)
        )


def field_values(record: Any) -> dict[str, Any]:
    """A dataclass's fields by name, neither copied nor converted."""
    return {field.name: getattr(record, field.name) for field in fields(record)}


def content_id(*parts: object) -> str:
    """A hash of records, arrays and plain values. Serialised messages are not canonical, so cannot serve."""
    text = json.dumps(parts, sort_keys=True, default=_summary)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"{quote(value)} is not one")


def _summary(value: object) -> object:
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, np.ndarray):
        return [value.shape, value.astype(value.dtype.newbyteorder("<"), copy=False).tobytes()]
    return field_values(value) if is_dataclass(value) else _plain(value)
