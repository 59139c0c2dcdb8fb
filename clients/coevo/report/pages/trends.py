"""How an evolving run changed from round to round: its headlines and charts. These are quick to make."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from coevo.client import Run
from coevo.core.arrays import Doubles
from coevo.loop.upgrades import stored_settings
from coevo.report import wording
from coevo.report.figures.style import BLUE, GREEN, MUTED, ORANGE
from coevo.report.pages import charts
from coevo.report.pages.page import Headline, Page, Picture, Section
from coevo.report.pages.reading import TASK_FIGURES, StoredRound, Timeline
from coevo.report.pages.round_statistics import statistics_section
from coevo.report.pages.suite_charts import SUITES, suite_headlines, suite_pictures
from coevo.spaces.equations import EquationSpace
from coevo.terrain.task import BODIES

EVOLVING_KINDS = ("evolve", "teach")
_LEARNERS = {
    "generalist": "as a curriculum for the generalist, which is told their equations",
    "elitist": "together with the agents that an elitist search trains on them",
    "ppo": "as a curriculum for one PPO agent",
    "remote": "for remote learners",
}
_STATUSES = {
    "kept": (BLUE, "Kept tasks may breed."),
    "played": (GREEN, "Played ones were judged without training on them."),
    "below-floor": (ORANGE, "Those below the floor are too hard."),
    "unfinished": (MUTED, "On unfinished ones, no episode ended."),
    "trivial": (charts.OTHER, "Trivial ones leave nothing to learn."),
}
_MEANINGS = {
    "estimated_tic": (
        "The teacher's estimate of time in convergence. The lower, the longer a task takes to learn."
    ),
    "difficulty": "One minus the score that the teacher saw.",
    "score": "On each round's own tasks, as the teacher saw it.",
    "fitness": "What the teacher selects for.",
}
# The loop's own statistics, which the other charts and the headlines already give.
_LOOP_STATISTICS = {
    *("kept", "species", "best_fitness", "mean_score", "spent", "trained", "pretraining", "learners"),
    *("novel", "novel_solved", *SUITES),
}


def on_terrain(run: Run) -> bool:
    return run.settings.get("family") in BODIES


def species_colours(rounds: Iterable[StoredRound]) -> dict[int, str]:
    totals = Counter[int]()
    for each in rounds:
        totals.update(each.species)
    return charts.commonest(totals)


def trends_page(
    run: Run,
    timeline: Timeline,
    spread: Sequence[StoredRound],
    species: Mapping[int, str],
    reporting: Iterable[str] = (),
) -> Page:
    """`species` gives their colours. `reporting` names learners that may have no evaluation."""
    rounds, notes = [each for each in spread if each.members], []
    if not rounds:
        notes.append("No round with tasks is recorded yet.")
    if len(spread) < run.rounds:
        notes.append(f"The run is large, so the charts of tasks show {len(spread)} of its rounds.")
    figures, looped = distinct_figures(rounds), "teacher" in stored_settings(run)
    sections = [
        _over_time(run, timeline, rounds, figures, species) if rounds else None,
        statistics_section(timeline, lambda name: not looped or name.split(".")[0] not in _LOOP_STATISTICS),
    ]
    return Page(
        _summary(run, [*(each.learner for played in rounds for each in played.evaluations), *reporting]),
        list(_headlines(run, timeline, rounds, figures)),
        [each for each in sections if each],
        notes,
    )


def _summary(run: Run, learners: Sequence[str]) -> str:
    terrain, settings = on_terrain(run), stored_settings(run)
    text = f"Courses for the {run.settings['family']}, evolved " if terrain else "Control tasks, evolved "
    text += _LEARNERS.get(str(settings.get("learner")), "by a program")
    methods = [f"{name}: {settings[name]}" for name in ("teacher", "criterion") if name in settings]
    text += f" ({', '.join(methods)})." if methods else "."
    if learners and settings.get("learner") in ("remote", None):
        text += f" The results are those of {wording.names(learners)}."
    if terrain:
        return f"{text} A score is the share of a course's distance that a policy covers."
    return f"{text} A score of 0 is a random policy's, and 1 is a reference controller's."


def _spreads(rounds: Sequence[StoredRound], figure: str) -> dict[int, Doubles]:
    return {each.number: each.spreads[figure] for each in rounds if figure in each.spreads}


def distinct_figures(rounds: Sequence[StoredRound]) -> dict[str, list[str]]:
    """The figures that vary and repeat no earlier one, each with sentences on those that repeat it."""
    distinct: dict[str, list[str]] = {}
    repeats = sorted(set.intersection(*(each.repeats for each in rounds))) if rounds else []
    for figure, name in TASK_FIGURES.items():
        spreads = [each.spreads[figure] for each in rounds if figure in each.spreads]
        if not spreads or np.ptp(spreads) < 1e-12:
            continue
        sources = [
            (earlier, relation)
            for earlier, later, relation in repeats
            if later == figure and earlier in distinct
        ]
        if not sources:
            distinct[figure] = []
        elif figure != "score":
            # The meaning of difficulty says as much of the score.
            distinct[sources[0][0]].append(f"The {name} is {sources[0][1]}.")
    return distinct


def _headlines(
    run: Run, timeline: Timeline, rounds: Sequence[StoredRound], figures: Iterable[str]
) -> Iterator[Headline]:
    sizes = {len(each.members) for each in rounds}
    size = f" of {'up to ' * (len(sizes) > 1)}{wording.counted(max(sizes), 'task')}" if sizes else ""
    yield Headline(f"{run.rounds:,}", "round" + "s" * (run.rounds != 1) + size)
    yield Headline(wording.amount(timeline.total_steps), "steps simulated")
    yield from suite_headlines(timeline)
    for figure in ["score"] if on_terrain(run) else [each for each in figures if each != "score"]:
        name, form = TASK_FIGURES[figure], ".0%" if figure == "estimated_tic" else ".2f"
        means = [each.means[figure] for each in rounds if figure in each.means]
        if len(means) > 1:
            yield Headline(wording.change(means[0], means[-1], form), f"mean {name}, first round to last")
        elif means:
            yield Headline(wording.number(means[0], form), f"mean {name}")
    if rounds and (novel := timeline.statistic("novel")[-1]) is not None:
        solved = wording.number(timeline.statistic("novel_solved")[-1], ",.0f")
        yield Headline(f"{novel:,.0f}", f"novel tasks, of which {solved} were solved")


def _over_time(
    run: Run,
    timeline: Timeline,
    rounds: Sequence[StoredRound],
    figures: Mapping[str, list[str]],
    species: Mapping[int, str],
) -> Section | None:
    held_out = _held_out(rounds, "Evaluations" if on_terrain(run) else "Score")
    pictures: list[Picture | None] = list(suite_pictures(timeline))
    bands = "The line is the mean, and the bands hold the middle 50% and 80% of the tasks."
    for figure, name in TASK_FIGURES.items():
        if figure == "score" and held_out and not on_terrain(run):
            pictures.append(held_out)
        elif figure in figures:
            caption = " ".join([_MEANINGS[figure], *figures[figure], bands])
            image = charts.spread_chart(_spreads(rounds, figure), name)
            pictures.append(Picture(name[0].upper() + name[1:], caption, image))
    pictures += held_out if on_terrain(run) else None, _species(rounds, species), _statuses(rounds)
    shown = [each for each in (*pictures, _novelty(timeline)) if each]
    text = "How the tasks, and the results on them, changed from round to round."
    return Section("Over time", text, pictures=shown) if shown else None


def _held_out(rounds: Sequence[StoredRound], title: str) -> Picture | None:
    if not (learners := Counter(learner for each in rounds for learner in each.held_out)):
        return None
    colours, numbers = charts.commonest(learners), [each.number for each in rounds]
    lines = {colour: [each.held_out.get(learner) for each in rounds] for learner, colour in colours.items()}
    caption = "The mean score on held-out starts, as the server measured it."
    if len(learners) > len(colours):
        caption += f" These are the {len(colours)} most active of {len(learners):,} learners."
    return Picture(title, caption, charts.line_chart(numbers, lines, "round", "score", unit=True), colours)


def _species(rounds: Sequence[StoredRound], colours: Mapping[int, str]) -> Picture | None:
    counts = [each.species for each in rounds]
    if len(present := set[int]().union(*counts)) == 1:
        return None
    colours = {species: colour for species, colour in sorted(colours.items()) if species in present}
    legend = {str(species): colour for species, colour in colours.items()}
    if len(present) > len(colours):
        legend["others"] = charts.OTHER
    caption = f"Tasks by species: {len(present):,} in these rounds, and {len(counts[-1]):,} in the last."
    image = charts.stacked_chart([each.number for each in rounds], counts, colours)
    return Picture("Species", caption, image, legend)


def _statuses(rounds: Sequence[StoredRound]) -> Picture | None:
    counts = [each.statuses for each in rounds]
    totals = sum(counts, Counter())
    if totals.keys() == {"kept"}:
        return None
    caption = "Tasks by their fate."
    if totals.keys() <= _STATUSES.keys():
        colours = {status: colour for status, (colour, _) in _STATUSES.items() if status in totals}
        caption = " ".join([caption, *(_STATUSES[status][1] for status in colours)])
    else:
        colours = charts.commonest(totals)
    image = charts.stacked_chart([each.number for each in rounds], counts, colours)
    return Picture("Selection", caption, image, colours)


def _novelty(timeline: Timeline) -> Picture | None:
    novel = {BLUE: timeline.statistic("novel"), GREEN: timeline.statistic("novel_solved")}
    if not any(novel[BLUE]):
        return None
    caption = (
        "A task is novel if its equations are distinct from those of every novel task before it. "
        f"It is solved once an agent scores {EquationSpace.solved_score} on it or on one like it."
    )
    image = charts.line_chart(timeline.numbers, novel, "round", "tasks so far")
    return Picture("Novelty", caption, image, {"novel": BLUE, "solved later": GREEN})
