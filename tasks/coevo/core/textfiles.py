"""Reading a file that a user wrote."""

from collections.abc import Callable
from pathlib import Path

from coevo.core.errors import InvalidArgument


def read_text_file[Content](
    path: str | Path, what: str, limit: int, parse: Callable[[str], Content]
) -> Content:
    """What `parse` makes of a UTF-8 file of at most `limit` characters. Every refusal names the file."""
    try:
        # A pipe has no size to look at first.
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(limit + 1)
        if len(text) > limit:
            raise InvalidArgument(f"{what} may hold at most {limit:,} characters")
        if "\0" in text:
            raise UnicodeError
        return parse(text)
    except OSError as error:
        raise InvalidArgument(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise InvalidArgument(f"{path}: this is not UTF-8 text; save it as plain text in UTF-8") from None
    except InvalidArgument as error:
        raise InvalidArgument(f"{path}: {error}") from None
