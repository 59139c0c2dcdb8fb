"""The report of a run: one self-contained HTML page."""

from collections.abc import Callable

from coevo.client import Client, Run
from coevo.records.content import flatten
from coevo.report.pages.audit import audit_page
from coevo.report.pages.compare import comparison_page
from coevo.report.pages.curricula import curricula_page
from coevo.report.pages.evolution import evolution_page
from coevo.report.pages.page import Page, to_html
from coevo.report.pages.parameters import parameters_page
from coevo.report.pages.plain import plain_page
from coevo.report.pages.rewards import rewards_page
from coevo.report.pages.training import training_page
from coevo.report.pages.trends import EVOLVING_KINDS

# The page for a kind of run whose settings have these names and types. The first that fits is taken.
_PAGES: list[tuple[str, dict[str, type], Callable[[Client, Run], Page]]] = [
    *((kind, {}, evolution_page) for kind in EVOLVING_KINDS),
    ("curriculum", {}, parameters_page),
    ("train", {"task": str, "ppo.anneal": int}, training_page),
    ("audit", {"audited": str, "rounds": int}, audit_page),
    ("study", {"tasks": int, "treatments": list, "protocol.runs": int, "protocol.seed": int}, rewards_page),
    ("study", {"family": str, "runs.pretrained": list, "seeds": int, "steps": int}, curricula_page),
    ("study", {"compared": list, "suite": str, "tasks": int, "steps": int}, comparison_page),
]


def report_html(client: Client, name: str) -> str:
    """The page of a stored run, finished or not."""
    run = client.get_run(name)
    return to_html(run, report_page(client, run))


def report_page(client: Client, run: Run) -> Page:
    settings = flatten(run.settings)
    for kind, types, page in _PAGES:
        if kind == run.kind and all(isinstance(settings.get(each), types[each]) for each in types):
            return page(client, run)
    return plain_page(client, run)
