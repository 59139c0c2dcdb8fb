"""Refusing a value of the wrong type, by its name, before anything stumbles over it."""

from collections.abc import Iterable, Iterator, Mapping
from types import UnionType
from typing import Any, get_args

from coevo.core.errors import InvalidArgument, quote


def check_type(what: str, value: object, kind: type | UnionType) -> None:
    if not isinstance(value, kind):
        raise InvalidArgument(f"{what} must be {_named(kind)}, not {quote(value)}")


def checked_items[Item](what: str, items: Iterable[Item], kind: type | UnionType) -> Iterator[Item]:
    """The items of a list or any other iterable, each checked as it is reached."""
    try:
        iterator = None if isinstance(items, str | bytes | Mapping) else iter(items)
    except TypeError:
        iterator = None
    if iterator is None:
        raise InvalidArgument(f"{what} must be a list of items {_named(kind)}, not {quote(items)}")
    for item in iterator:
        check_type(f"each of {what}", item, kind)
        yield item


def _named(kind: type | UnionType) -> str:
    kinds: tuple[Any, ...] = get_args(kind) or (kind,)
    names = ("None" if each is type(None) else each.__name__ for each in kinds)
    return f"of the type {' or '.join(names)}"
