"""The TOML of task files, for every family."""

import json
import re
import tomllib
from collections.abc import Collection, Mapping
from typing import Any

from coevo.core.errors import InvalidArgument, check_choice, quote

TOP = "at the top of the file"

# tomllib's memory grows with the square of a dotted key's parts, and Python cannot print a huge integer.
_KEY = r"""[ \t]*+(?:[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+')[ \t]*+"""
_MONSTROUS = re.compile(rf"(?:^|[{{,])[ \t[]*+(?:{_KEY}\.){{100}}|0[xob]\w{{999}}", re.MULTILINE)


def parse_toml(text: str) -> dict[str, Any]:
    if found := _MONSTROUS.search(text):
        raise InvalidArgument(f"{quote(found[0])} is too long for a key or a number")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        # Quoting the line shows what an editor does not, such as a no-break space.
        place = re.search(r"at line (\d+), column \d+\)$", str(error))
        line = " in " + quote(text.split("\n")[int(place[1]) - 1]) if place else ""
        raise InvalidArgument(
            f"this is not valid TOML: {str(error)[-200:]}{line}. "
            'Equations and names go in straight quotes, as in C1 = "8*B1"'
        ) from None


def read_table(content: object, place: str, layout: Mapping[str, Collection[str]]) -> dict[str, Any]:
    """A table's entries, with keys in lower case and with underscores for spaces and hyphens.

    `layout` lists the keys of each place, such as `TOP` or "under [reward]". A place it omits takes any.
    """
    if not isinstance(content, dict):
        raise InvalidArgument(f"there must be a heading with keys {place}, not {quote(content)}")
    table = {}
    for written, value in content.items():
        key = "_".join(str(written).lower().replace("-", " ").split())
        homes = [home for home, keys in layout.items() if key in keys]
        if homes and place not in homes:
            raise InvalidArgument(f"{key} belongs {homes[0]}, not {place}")
        if place in layout:
            check_choice(f"key {place}:", key, layout[place])
        if key in table:
            raise InvalidArgument(f"the file gives {key[:80]} twice {place}")
        table[key] = value
    return table


def format_tables(top: Mapping[str, object], **tables: Mapping[str, object]) -> str:
    """A file's text. Empty tables and values of None are left out."""
    sections = {"": top, **{f"[{name}]\n": table for name, table in tables.items() if table}}
    return "\n".join(
        heading
        + "".join(f"{_key(key)} = {_written(value)}\n" for key, value in table.items() if value is not None)
        for heading, table in sections.items()
    )


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _written(name)


def _written(value: object) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(key)} = {_written(each)}" for key, each in value.items()) + " }"
    # TOML reads JSON's values, but for a bare DEL. Nested lists get a line for each item.
    if isinstance(value, tuple) and isinstance(value[0], tuple):
        return "[\n" + "".join(f"    {_written(item)},\n" for item in value) + "]"
    return json.dumps(value, ensure_ascii=False, default=int).replace("\x7f", "\\u007f")
