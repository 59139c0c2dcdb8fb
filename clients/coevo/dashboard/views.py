"""What the views share: reading the query, paging, links and rendering."""

import threading
from collections.abc import Callable, Iterable
from datetime import datetime
from itertools import islice
from urllib.parse import urlencode

from flask import render_template, request, url_for

from coevo.core.errors import InvalidArgument, check_count, quote
from coevo.report import wording
from coevo.report.pages.page import Link, Page

POLL_SECONDS = 1.0
PAGE_ROWS = 50
SHORT_ID = 10

# matplotlib draws for one thread at a time.
drawing = threading.Lock()


def render(template: str, title: str, page: Page, **more: object) -> str:
    """`later` is the address of a part that is slow to draw. With `refresh`, the page asks for itself again:
    every second if it is "live" or "waiting" for the server, and at once if it is "filling" in."""
    defaults = {"refresh": "", "poll": POLL_SECONDS, "later": None, "links": (), "pages": ()}
    return render_template(template, title=title, page=page, **(defaults | more))


def argument[Value](name: str, kind: Callable[[str], Value]) -> Value | None:
    """A number from the query. A field that was left empty gives none."""
    text = request.args.get(name)
    try:
        return kind(text) if text else None
    except ValueError:
        raise InvalidArgument(f"{name} must be a number, not {quote(text)}") from None


def counted_argument(name: str, most: int) -> int:
    """A number from 1, which is also the default."""
    value = argument(name, int)
    check_count(name, value := 1 if value is None else value, 1, most)
    return value


def same_page(**changed: str | int) -> str:
    """This page's address, with other values in the query. It begins a list again unless given a page."""
    query = {name: value for name, value in request.args.items() if name != "page"} | changed
    return f"{request.path}?{urlencode(query)}"


def paged[Listed](query: Callable[[int], Iterable[Listed]], most: int) -> tuple[list[Listed], list[Link]]:
    """The asked page of a list that takes a limit, and links to the pages beside it.

    A page reads past all earlier ones, so the list ends after `most` records.
    """
    number = counted_argument("page", most // PAGE_ROWS)
    records = list(islice(query(number * PAGE_ROWS + 1), (number - 1) * PAGE_ROWS, None))
    links = [Link("Previous page", same_page(page=number - 1))] if number > 1 else []
    if len(records) > PAGE_ROWS and number * PAGE_ROWS < most:
        links.append(Link("Next page", same_page(page=number + 1)))
    return records[:PAGE_ROWS], links


def run_link(name: str | None) -> Link | str:
    return wording.MISSING if name is None else Link(name, url_for("run", name=name))


def task_link(task_id: str) -> Link:
    return Link(task_id[:SHORT_ID], url_for("task", task_id=task_id))


def moment(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M}"
