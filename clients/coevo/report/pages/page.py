"""What a report's page is made of, and its HTML. Every string in these records is plain text."""

import base64
import hashlib
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from coevo.client import Run
from coevo.report.files import any_script

# Twice the pixels that a picture takes on the page, for fine screens and print.
_DPI = 170
_QUALITY = 85


@dataclass(frozen=True)
class Headline:
    value: str
    label: str


@dataclass(frozen=True)
class Drawing:
    svg: str
    width: int
    height: int


@dataclass(frozen=True)
class Link:
    text: str
    url: str


@dataclass(frozen=True)
class Picture:
    """`legend` gives each label's colour. It is set in HTML, where any name and any script can be shown.

    A picture with a `narrow` form takes a whole row, and gives way to that form on a narrow screen.
    """

    title: str
    caption: str
    image: Image.Image | Drawing
    legend: Mapping[str, str] = field(default_factory=dict)
    narrow: Image.Image | None = None


@dataclass(frozen=True)
class Table:
    """The first cell of each row names it."""

    caption: str
    headings: Sequence[str | Link]
    rows: Sequence[Sequence[str | Link]]

    @staticmethod
    def of(caption: str, rows: Sequence[Mapping[str, str | Link]]) -> Table:
        """From rows that each give their cells by heading."""
        return Table(caption, list(rows[0]), [list(row.values()) for row in rows])


@dataclass(frozen=True)
class Card:
    """A task in a gallery. `lines` say what it is, and `file` is a task file that loads to its id."""

    badge: str
    title: str
    task_id: str
    facts: Mapping[str, str]
    lines: Sequence[str]
    pictures: Sequence[Picture]
    file: str | None


@dataclass(frozen=True)
class Section:
    """`command` holds words that are already quoted for a shell."""

    title: str
    text: str
    command: Sequence[str] = ()
    pictures: Sequence[Picture] = ()
    tables: Sequence[Table] = ()
    cards: Sequence[Card] = ()
    settings: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Page:
    """`notes` say what the page leaves out, or what the run has yet to do."""

    summary: str
    headlines: Sequence[Headline] = ()
    sections: Sequence[Section] = ()
    notes: Sequence[str] = ()


def image_of(figure: Figure) -> Image.Image:
    # Saving the figure would draw it twice.
    canvas = FigureCanvasAgg(figure)
    figure.set_dpi(_DPI)
    with any_script():
        pixels, size = canvas.print_to_buffer()  # type: ignore[no-untyped-call]
    return Image.frombuffer("RGBA", size, pixels).convert("RGB")


def to_html(run: Run, page: Page) -> str:
    """One document with no script, whose policy lets a browser load nothing but its own pictures."""
    style = stylesheet()
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    template = templates().get_template("page.html")
    return template.render(run=run, page=page, style=style, style_digest=digest, version=version("coevo"))


def stylesheet() -> str:
    return (files(__package__) / "templates" / "page.css").read_text(encoding="utf-8")


@cache
def templates() -> Environment:
    """`parts.html` among them has a macro for each of the records above."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["data_url"] = _data_url
    return environment


def _data_url(image: Image.Image | Drawing) -> str:
    if isinstance(image, Drawing):
        kind, content = "svg+xml", image.svg.encode()
    else:
        image.save(buffer := io.BytesIO(), "WEBP", quality=_QUALITY, method=2)
        kind, content = "webp", buffer.getvalue()
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
