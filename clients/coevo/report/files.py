"""Writing figures to files. This loads no matplotlib, so a path can be refused before any work is done."""

import io
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from coevo.core.errors import InvalidArgument

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = (".png", ".svg", ".pdf")
DPI = 110


def prepare_path(path: Path) -> None:
    """Check a figure's format, and make its folder."""
    if path.suffix.lower() not in FORMATS:
        raise InvalidArgument(f"{path}: a picture's name must end in one of {', '.join(FORMATS)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidArgument(f"cannot make the folder {path.parent}: {error.strerror}") from None


def render(figure: "Figure", format: str = "png", dpi: int = DPI) -> bytes:
    """The content of a figure's file."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # A name in a script that the font lacks shows as boxes, which says enough.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format=format, dpi=dpi)
    return buffer.getvalue()


def save_figure(figure: "Figure", path: Path, dpi: int = DPI) -> None:
    """Write a figure in the format of the path's suffix."""
    prepare_path(path)
    try:
        path.write_bytes(render(figure, path.suffix[1:].lower(), dpi))
    except OSError as error:
        raise InvalidArgument(f"{path}: {error.strerror}") from None
