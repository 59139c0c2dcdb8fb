"""What a user may write to name a task."""

import os
import re

from coevo.core.errors import NotFound, quote
from coevo.families.base import Task
from coevo.families.catalog import BUILTIN, read_task


def local_task(argument: str, names: bool = False) -> Task | None:
    """The task in a file or built in, or None for what may be a stored id or, with `names`, a stored name."""
    if os.path.exists(argument) and not os.path.isdir(argument):
        # A stored run must continue from its file, so whatever stores or simulates the task checks it.
        return read_task(argument, checked=False)
    if argument.lower() in BUILTIN:
        return BUILTIN[argument.lower()]
    if names or re.fullmatch(r"[0-9a-fA-F]{1,32}", argument):
        return None
    raise NotFound(
        f"{quote(argument)} is not a file, a built-in task ({', '.join(BUILTIN)}) or a stored task"
    )
