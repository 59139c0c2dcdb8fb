"""The file of a suite. This loads no simulator, so that a leaderboard can ask for the ids alone."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from coevo.core.errors import InvalidArgument
from coevo.core.textfiles import read_text_file

V1 = Path(__file__).with_name("v1.json")
MAX_FILE_CHARACTERS = 2**27


def read_entries[Entry](path: str | Path, read: Callable[[dict[str, Any]], Entry]) -> list[Entry]:
    """What `read` makes of each task's entry in a file that `freeze_suite` wrote."""

    def parse(text: str) -> list[Entry]:
        try:
            return [read(entry) for entry in json.loads(text)["tasks"]]
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)[:500]
            raise InvalidArgument(f"this cannot be read as a suite: {cause}") from None

    return read_text_file(path, "a suite", MAX_FILE_CHARACTERS, parse)
