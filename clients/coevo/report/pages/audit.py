"""The page of an audit, and its part in the page of the run that it audited."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from coevo.client import Assessment, Client, Run
from coevo.core.tic import THRESHOLD
from coevo.records.content import JsonObject, flatten
from coevo.report import wording
from coevo.report.figures.searches import draw_tic_rows
from coevo.report.pages.charts import wide_picture
from coevo.report.pages.gallery import RINGS, assessed_card, curves_picture
from coevo.report.pages.page import Headline, Page, Picture, Section, Table
from coevo.report.pages.reading import MAX_RECORDS
from coevo.report.pages.reproducing import audit_command, settings_section
from coevo.studies.assessing import newest_scale
from coevo.studies.statistics import bootstrap_interval

GROUPS = ("evolved", "sampled")
SHOWN = 3
TIC = (
    "Time in convergence (TIC) is the share of a search's generations that come after it has made "
    f"{THRESHOLD:.0%} of the climb to the best result seen. "
    "A lower TIC means that a task keeps a learner busy for longer."
)


@dataclass(frozen=True)
class Audit:
    """Each group's assessments so far. `figures`, by dotted name, are stored when the audit ends."""

    run: Run
    groups: Mapping[str, list[Assessment]]
    figures: JsonObject
    steps: int

    def tic(self, group: str) -> list[float]:
        return [each.tic for each in self.groups[group] if each.tic is not None]

    def figure(self, group: str, name: str) -> float | None:
        value = self.figures.get(f"{group}.{name}")
        return value if isinstance(value, int | float) else None


def read_audit(client: Client, run: Run) -> Audit:
    listed = newest_scale(client.list_assessments(run.name, limit=MAX_RECORDS))
    groups = {name: [each for each in listed if each.group == name] for name in GROUPS}
    result = next(client.list_rounds(run.name), None)
    steps = sum(each.steps for group in groups.values() for each in group)
    return Audit(run, groups, flatten(result.statistics) if result else {}, steps)


def latest_audit(client: Client, run: Run) -> Audit | None:
    """The newest finished audit of a run."""
    for each in client.list_runs(kind="audit", sort="-time"):
        if each.rounds and each.settings.get("audited") == run.name:
            return read_audit(client, each)
    return None


def audit_page(client: Client, run: Run) -> Page:
    audit = read_audit(client, run)
    counts = " and ".join(f"{len(audit.groups[group]):,}" for group in GROUPS)
    headlines = [*comparison_headline(audit), *_median_headlines(audit)]
    headlines += (
        Headline(counts, "evolved and sampled tasks"),
        Headline(wording.amount(audit.steps), "steps simulated"),
    )
    sections = [comparison(client, audit)] if any(audit.groups.values()) else []
    for group, assessments in audit.groups.items():
        if assessments:
            text = f"The first {min(SHOWN, len(assessments))} of {len(assessments):,} that were assessed."
            cards = [assessed_card(client, each) for each in assessments[:SHOWN]]
            text += f" The policy is the best of the searches' champions. {RINGS}"
            sections.append(Section(f"{group.capitalize()} tasks", text, cards=cards))
    return Page(
        f"Are the best tasks of the run \N{LEFT DOUBLE QUOTATION MARK}{run.settings['audited']}"
        "\N{RIGHT DOUBLE QUOTATION MARK} harder to learn than sampled ones? Each task gets fresh elitist "
        "searches, on seeds that evolution never saw.",
        headlines,
        [*sections, settings_section(run, audit_command(run))],
        [] if run.rounds else ["The audit is unfinished, so this page shows the tasks that are done."],
    )


def comparison_headline(audit: Audit) -> list[Headline]:
    if not all(map(audit.tic, GROUPS)):
        return []
    means = " vs ".join(wording.percent(fmean(audit.tic(group))) for group in GROUPS)
    return [Headline(means, "time in convergence, evolved and sampled tasks")]


def comparison(client: Client, audit: Audit, with_curves: bool = False) -> Section:
    """`with_curves` adds the curves of each group's first tasks."""
    text, pictures = TIC, [tic_picture({group: audit.tic(group) for group in GROUPS}, seed=0)]
    if with_curves:
        text = f"From the audit after round {audit.run.settings.get('rounds')}. {TIC}"
        for group, assessments in audit.groups.items():
            for each in assessments[:SHOWN]:
                title = f"{group.capitalize()} task {each.task_id[:10]}: TIC {wording.percent(each.tic)}"
                pictures.append(curves_picture(client, each, title))
    rows = [
        (label, *(_cell(audit, group, name) for group in GROUPS))
        for name, label in wording.AUDIT_FIGURES.items()
    ]
    table = Table("Medians over the tasks, with 95% bootstrap intervals.", ("figure", *GROUPS), rows)
    return Section("Convergence", text, pictures=pictures, tables=[table] if audit.figures else [])


def tic_picture(tic: Mapping[str, Sequence[float]], seed: int) -> Picture:
    intervals = {group: bootstrap_interval(values, seed=seed) for group, values in tic.items()}
    caption = "A dot is a task. The diamond is their mean, and the bar its 95% bootstrap interval."
    return wide_picture(
        caption,
        0.8 + 0.32 * len(tic),
        lambda axes: draw_tic_rows(axes, tic, intervals, "time in convergence"),
    )


def _median_headlines(audit: Audit) -> Iterator[Headline]:
    for name, label in (
        ("median_gain", "median gain in score"),
        ("median_final_score", "median final score"),
    ):
        values = [audit.figure(group, name) for group in GROUPS]
        if None not in values:
            yield Headline(" vs ".join(map(wording.number, values)), f"{label}, evolved and sampled")


def _cell(audit: Audit, group: str, name: str) -> str:
    ends = audit.figures.get(f"{group}.{name}_interval")
    return wording.number(audit.figure(group, name)) + (f" ({wording.interval(ends)})" if ends else "")
