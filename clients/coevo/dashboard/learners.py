"""The learners that are connected to the server."""

from coevo.client import Client
from coevo.dashboard.views import render, run_link
from coevo.report.pages.page import Page, Section, Table

MAX_LEARNERS = 500


def learners_view(client: Client) -> str:
    present = sorted(client.list_learners(), key=lambda each: (each.learner, each.run or ""))
    rows = [
        (each.learner, run_link(each.run), f"{each.streams:,}", f"{each.idle_seconds:,.0f} s")
        for each in present[:MAX_LEARNERS]
    ]
    caption = f"These are the first {MAX_LEARNERS} of {len(present):,}." if len(present) > len(rows) else ""
    table = Table(caption, ("learner", "run", "open streams", "last heard, ago"), rows)
    if rows:
        page = Page(
            "",
            sections=[
                Section(
                    "Connected",
                    f"Those with an open stream on {client.address}, or a recent call to it.",
                    tables=[table],
                )
            ],
        )
    else:
        page = Page(
            f"No learner is connected to the server at {client.address}. With --db the dashboard has a "
            "server of its own, so give it --server with the address that the learners use."
        )
    return render("view.html", "Learners", page, refresh="live")
