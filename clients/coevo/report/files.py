"""Writing figures and pages to files. This loads no matplotlib, so a path can be refused before any work."""

import io
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from coevo.core.errors import InvalidArgument

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = (".png", ".svg", ".pdf")
DPI = 110


def file_stem(name: str, length: int = 40) -> str:
    """A user's words as the start of a file's name, which stays in the current folder. It may be empty."""
    return re.sub(r"[^\w-]+", "-", name).strip("-")[:length]


def prepare_path(path: Path, what: str = "picture", formats: Sequence[str] = FORMATS) -> None:
    """Check a file's format, and make its folder."""
    if path.suffix.lower() not in formats:
        raise InvalidArgument(f"{path}: a {what}'s name must end in one of {', '.join(formats)}")
    make_folder(path.parent)


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidArgument(f"cannot make the folder {folder}: {error.strerror}") from None


def render(figure: Figure, format: str = "png", dpi: int = DPI) -> bytes:
    """The content of a figure's file."""
    buffer = io.BytesIO()
    with any_script():
        figure.savefig(buffer, format=format, dpi=dpi)
    return buffer.getvalue()


@contextmanager
def any_script() -> Iterator[None]:
    """A name in a script that the font lacks shows as boxes, which says enough."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def save_figure(figure: Figure, path: Path, dpi: int = DPI) -> None:
    """Write a figure in the format of the path's suffix."""
    prepare_path(path)
    write_file(path, render(figure, path.suffix[1:].lower(), dpi))


def write_file(path: Path, content: bytes) -> None:
    """A write that fails leaves an earlier file as it was."""
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".coevo-{os.getpid()}.part")
    try:
        partial.write_bytes(content)
        partial.replace(target)
    except OSError as error:
        raise InvalidArgument(f"{path}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            partial.unlink()
