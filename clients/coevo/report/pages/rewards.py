"""The page of the reward study."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, median

from coevo.client import Client, Run
from coevo.dynamics.task import TREATMENTS, DynamicsTask, treatment_order
from coevo.records.content import flatten
from coevo.report import wording
from coevo.report.pages.audit import TIC, tic_picture
from coevo.report.pages.gallery import RINGS, assessed_card
from coevo.report.pages.page import Headline, Page, Section, Table
from coevo.report.pages.reading import MAX_RECORDS
from coevo.report.pages.reproducing import rewards_command, settings_section
from coevo.studies.assessing import newest_scale
from coevo.studies.rewards.study import Assessed
from coevo.studies.rewards.summary import by_treatment, counts, tic_effects
from coevo.studies.statistics import Effect, bootstrap_interval


def rewards_page(client: Client, run: Run) -> Page:
    """It rests on the stored TIC of each condition, so that a large study's curves need not be read."""
    assessed, settings = _assessed(client, run), flatten(run.settings)
    planned = settings["tasks"] * len(settings["treatments"])
    steps = sum(each.assessment.steps for each in assessed)
    headlines, sections = [], []
    if assessed:
        groups, effects = by_treatment(assessed), tic_effects(list(filter(counts, assessed)))
        headlines = list(_findings(groups, effects))
        sections = [_comparison(groups, effects, settings["protocol.seed"]), _gallery(client, assessed)]
    runs = wording.counted(settings["protocol.runs"], "run")
    headlines += [
        Headline(f"{len(assessed):,}", f"conditions, with {runs} each"),
        Headline(wording.amount(steps), "steps simulated"),
    ]
    unfinished = f"The study is unfinished: {len(assessed):,} of its {planned:,} conditions are stored."
    return Page(
        "Which reward keeps an elitist search learning for longest? Sampled dynamics get each reward "
        "treatment in turn, as in the experiment of Leite and Izquierdo.",
        headlines,
        [*sections, settings_section(run, rewards_command(run))],
        [unfinished] if len(assessed) < planned else [],
    )


def _assessed(client: Client, run: Run) -> list[Assessed]:
    """In the order of the treatments. Conditions with the same dynamics share a number."""
    assessments = {
        each.task_id: each for each in newest_scale(client.list_assessments(run.name, limit=MAX_RECORDS))
    }
    stored = (each.task for each in client.list_tasks(run.name, family="dynamics", limit=MAX_RECORDS))
    tasks = [task for task in stored if isinstance(task, DynamicsTask) and task.id in assessments]
    numbers = {rates: number for number, rates in enumerate(sorted({task.rates for task in tasks}), 1)}
    tasks.sort(key=lambda task: (treatment_order(task.reward.treatment), numbers[task.rates]))
    return [Assessed(numbers[task.rates], task, assessments[task.id]) for task in tasks]


def _tic(assessed: Sequence[Assessed], keep_trivial: bool = False) -> list[float]:
    return [each.assessment.tic or 0.0 for each in assessed if counts(each, keep_trivial)]


def _findings(groups: Mapping[str, list[Assessed]], effects: Mapping[str, Effect]) -> Iterator[Headline]:
    means = sorted((fmean(values), name) for name, group in groups.items() if (values := _tic(group)))
    if len(means) > 1:
        for word, (mean, name) in (("lowest", means[0]), ("highest", means[-1])):
            yield Headline(wording.percent(mean), f"the {word} mean time in convergence: {name}")
    for factor in ("treatment", "task"):
        if (p := effects[factor].p) is not None:
            yield Headline("p < 0.0001" if p < 1e-4 else f"p = {p:.2g}", f"for an effect of the {factor}")


def _comparison(groups: Mapping[str, list[Assessed]], effects: Mapping[str, Effect], seed: int) -> Section:
    treatments = Table(
        "A condition counts unless its TIC is undefined, or it is trivial: a reference controller hardly "
        "beats random policies on it. The last column keeps the trivial ones, as the paper does.",
        ("treatment", "mean TIC", "95% interval", "tasks", "left out", "median gain", "with trivial tasks"),
        [_row(name, group, seed) for name, group in groups.items()],
    )
    variance = Table(
        "Analysis of variance of TIC. Each factor is credited with what it explains beyond the other.",
        ("source", "sum of squares", "degrees of freedom", "F", "p"),
        [
            (
                source,
                f"{own.sum_of_squares:.3f}",
                f"{own.degrees_of_freedom:,}",
                wording.number(own.f),
                wording.number(own.p, ".2g"),
            )
            for source, own in effects.items()
        ],
    )
    picture = tic_picture({name: _tic(group) for name, group in groups.items()}, seed)
    return Section("Convergence", TIC, pictures=[picture], tables=[treatments, variance])


def _row(treatment: str, group: Sequence[Assessed], seed: int) -> list[str]:
    tic, unfiltered = _tic(group), _tic(group, keep_trivial=True)
    gains = [gain for each in group if counts(each) and (gain := each.assessment.gain) is not None]
    return [
        treatment,
        wording.number(fmean(tic) if tic else None, ".1%"),
        wording.interval(bootstrap_interval(tic, seed=seed), ".1%"),
        f"{len(tic):,}",
        wording.percent(1 - len(tic) / len(group)),
        wording.number(median(gains) if gains else None),
        wording.number(fmean(unfiltered) if unfiltered else None, ".1%"),
    ]


def _gallery(client: Client, assessed: Sequence[Assessed]) -> Section:
    by_number: dict[int, list[Assessed]] = defaultdict(list)
    for condition in assessed:
        by_number[condition.number].append(condition)
    shown = max(by_number.values(), key=lambda own: (sum(map(counts, own)), len(own)))
    cards = [
        assessed_card(client, each.assessment, each.task.reward.treatment)
        for each in shown[: len(TREATMENTS)]
    ]
    text = (
        "One set of dynamics under each reward: one with the fewest conditions left out. "
        f"The policy is the best of the searches' champions. {RINGS}"
    )
    return Section("Gallery", text, cards=cards)
