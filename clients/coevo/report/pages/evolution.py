"""The page of a run whose tasks evolve, with its own agents or with remote learners."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from statistics import fmean

from coevo.client import Assessment, Client, Evaluation, Member, Run
from coevo.families.base import Task
from coevo.loop.selection import best_tasks
from coevo.loop.upgrades import stored_settings
from coevo.records.returns import is_returns_group, returns_group
from coevo.report import wording
from coevo.report.figures.style import BLUE, GREEN, MUTED, ORANGE, task_label
from coevo.report.pages import charts
from coevo.report.pages.audit import TIC, comparison, comparison_headline, latest_audit
from coevo.report.pages.gallery import RINGS, curves_picture, has_rings, task_card
from coevo.report.pages.learner_tables import learners_section
from coevo.report.pages.lineage import BREEDING, MAX_COLUMNS, MAX_ROWS, draw_lineage, generations
from coevo.report.pages.page import Card, Headline, Page, Picture, Section
from coevo.report.pages.reading import (
    ROUND_EVALUATIONS,
    Sample,
    StoredRound,
    Timeline,
    best_policy,
    read_sample,
    read_timeline,
)
from coevo.report.pages.reproducing import loop_command, settings_section
from coevo.report.pages.suite_charts import suite_headlines, suite_pictures
from coevo.spaces.equations import EquationSpace
from coevo.studies.summary import SUMMARY
from coevo.terrain.task import BODIES

GALLERY = 6
# The group of the assessments with which a run ends.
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

# A task of the gallery, with its latest appearance and its fitness.
Chosen = tuple[Task, Member, float]


def evolution_page(client: Client, run: Run) -> Page:
    timeline, sample = read_timeline(client, run), read_sample(client, run)
    rounds = [each for each in sample.spread if each.members]
    terrain, whole = run.settings.get("family") in BODIES, len(sample.spread) == run.rounds
    headlines, sections, notes = list(_headlines(run, timeline, rounds, terrain)), [], []
    if rounds:
        chosen = _fittest(client, run, sample, whole and not terrain)
        # The latest rounds count again, so that the lineage of a long run is not all grey.
        members = (each for played in (*rounds, *sample.latest) for each in played.members)
        species = charts.commonest(Counter(each.species for each in members))
        measured = _measured(client, run, [task for task, _, _ in chosen])
        sections = [
            _over_time(rounds, timeline, species, terrain),
            _lineage(sample.latest, [member for _, member, _ in chosen], species),
            _gallery(client, chosen, measured, _agent(run, sample), whole and not terrain),
        ]
        if audit := latest_audit(client, run):
            headlines += comparison_headline(audit)
            sections.append(comparison(client, audit, with_curves=True))
        elif not terrain:
            sections.append(_searches(client, run, measured))
    else:
        notes.append("No round with tasks is recorded yet.")
    if not whole:
        notes.append(f"The run is large, so the charts of tasks show {len(sample.spread)} of its rounds.")
    found = [*sections, learners_section(client, run), settings_section(run, loop_command(run))]
    return Page(
        _summary(run, terrain, _learners(client, run, rounds)),
        headlines,
        [each for each in found if each],
        notes,
    )


def _learners(client: Client, run: Run, rounds: Sequence[StoredRound]) -> list[str]:
    """Those with an evaluation in these rounds, or with reported returns in the last of them."""
    names = [each.learner for played in rounds for each in played.evaluations]
    for last in rounds[-1:]:
        reports = client.list_assessments(run.name, group=returns_group(last.number), limit=ROUND_EVALUATIONS)
        names += (each.learner for each in reports)
    return names


def _summary(run: Run, terrain: bool, learners: Sequence[str]) -> str:
    text = f"Courses for the {run.settings['family']}, evolved " if terrain else "Control tasks, evolved "
    settings = stored_settings(run)
    text += _LEARNERS.get(str(settings.get("learner")), "by a program")
    methods = [f"{name}: {settings[name]}" for name in ("teacher", "criterion") if name in settings]
    text += f" ({', '.join(methods)})." if methods else "."
    if learners and settings.get("learner") in ("remote", None):
        text += f" The results are those of {wording.names(learners)}."
    if terrain:
        return f"{text} A score is the share of a course's distance that a policy covers."
    return f"{text} A score of 0 is a random policy's, and 1 is a reference controller's."


def _headlines(
    run: Run, timeline: Timeline, rounds: Sequence[StoredRound], terrain: bool
) -> Iterator[Headline]:
    sizes = {len(each.members) for each in rounds}
    size = f" of {'up to ' * (len(sizes) > 1)}{wording.counted(max(sizes), 'task')}" if sizes else ""
    yield Headline(f"{run.rounds:,}", "round" + "s" * (run.rounds != 1) + size)
    yield Headline(wording.amount(timeline.total_steps), "steps simulated")
    yield from suite_headlines(timeline)
    for figure in ("score",) if terrain else ("estimated_tic", "difficulty", "fitness"):
        name, form = ("estimated TIC", ".0%") if figure == "estimated_tic" else (figure, ".2f")
        means = [fmean(values) for each in rounds if (values := _values(each, figure))]
        if len(means) > 1:
            yield Headline(wording.change(means[0], means[-1], form), f"mean {name}, first round to last")
        elif means:
            yield Headline(wording.number(means[0], form), f"mean {name}")
    if rounds and (novel := timeline.statistic("novel")[-1]) is not None:
        solved = wording.number(timeline.statistic("novel_solved")[-1], ",.0f")
        yield Headline(f"{novel:,.0f}", f"novel tasks, of which {solved} were solved")


def _values(played: StoredRound, figure: str) -> list[float]:
    return [value for member in played.members if (value := getattr(member, figure)) is not None]


def _over_time(
    rounds: Sequence[StoredRound], timeline: Timeline, species: Mapping[int, str], terrain: bool
) -> Section:
    numbers, pictures = [each.number for each in rounds], list(suite_pictures(timeline))
    bands = "The line is the mean, and the bands hold the middle 50% and 80% of the tasks."
    if any(estimates := [_values(each, "estimated_tic") for each in rounds]):
        meaning = (
            "The teacher's estimate of time in convergence. The lower, the longer a task takes to learn."
        )
        image = charts.spread_chart(numbers, estimates, "estimated TIC")
        pictures.append(Picture("Estimated TIC", f"{meaning} {bands}", image))
    meanings = {
        "difficulty": "One minus the score that the teacher saw.",
        "score": "On each round's own tasks, as the teacher saw it.",
        "fitness": "What the teacher selects for.",
    }
    for figure, meaning in meanings.items():
        if figure == "score" and not terrain and (measured := _held_out(rounds, "Score")):
            pictures += measured
        elif any(values := [_values(each, figure) for each in rounds]):
            image = charts.spread_chart(numbers, values, figure)
            pictures.append(Picture(figure.capitalize(), f"{meaning} {bands}", image))
    if terrain:
        pictures += _held_out(rounds, "Evaluations")
    pictures += _species(rounds, species), _statuses(rounds)
    novel = {BLUE: timeline.statistic("novel"), GREEN: timeline.statistic("novel_solved")}
    if any(novel[BLUE]):
        image = charts.line_chart([each.number for each in timeline.rounds], novel, "round", "tasks so far")
        caption = (
            "A task is novel if its equations are distinct from those of every novel task before it. "
            f"It is solved once an agent scores {EquationSpace.solved_score} on it or on one like it."
        )
        pictures.append(Picture("Novelty", caption, image, {"novel": BLUE, "solved later": GREEN}))
    return Section(
        "Over time", "How the tasks, and the results on them, changed from round to round.", pictures=pictures
    )


def _held_out(rounds: Sequence[StoredRound], title: str) -> list[Picture]:
    scores: dict[tuple[str, int], list[float]] = defaultdict(list)
    for played in rounds:
        for each in played.evaluations:
            if each.score is not None:
                scores[each.learner, played.number].append(each.score)
    if not scores:
        return []
    learners, numbers = Counter(learner for learner, _ in scores), [each.number for each in rounds]
    colours = charts.commonest(learners)
    lines = {
        colour: [fmean(own) if (own := scores.get((learner, number))) else None for number in numbers]
        for learner, colour in colours.items()
    }
    caption = "The mean score on held-out starts, as the server measured it."
    if len(learners) > len(colours):
        caption += f" These are the {len(colours)} most active of {len(learners):,} learners."
    return [Picture(title, caption, charts.line_chart(numbers, lines, "round", "score", unit=True), colours)]


def _species(rounds: Sequence[StoredRound], colours: Mapping[int, str]) -> Picture:
    counts = [Counter(member.species for member in each.members) for each in rounds]
    present = set().union(*counts)
    colours = {species: colour for species, colour in sorted(colours.items()) if species in present}
    legend = {str(species): colour for species, colour in colours.items()}
    if len(present) > len(colours):
        legend["others"] = charts.OTHER
    caption = f"Tasks by species: {len(present):,} in these rounds, and {len(counts[-1]):,} in the last."
    image = charts.stacked_chart([each.number for each in rounds], counts, colours)
    return Picture("Species", caption, image, legend)


def _statuses(rounds: Sequence[StoredRound]) -> Picture:
    counts = [Counter(member.status for member in each.members) for each in rounds]
    totals = sum(counts, Counter())
    caption = "Tasks by their fate."
    if totals.keys() <= _STATUSES.keys():
        colours = {status: colour for status, (colour, _) in _STATUSES.items() if status in totals}
        caption = " ".join([caption, *(_STATUSES[status][1] for status in colours)])
    else:
        colours = charts.commonest(totals)
    image = charts.stacked_chart([each.number for each in rounds], counts, colours)
    return Picture("Selection", caption, image, colours)


def _lineage(latest: Sequence[StoredRound], marked: Sequence[Member], species: Mapping[int, str]) -> Section:
    rounds = [each.members for each in latest if each.members]
    if not any(member.parent_keys for members in rounds for member in members):
        return Section("Lineage", "None of the latest tasks was bred from another.")
    caption = (
        "A dot is a task, in its species' colour, and hollow if it was pruned or never judged. "
        "Lines lead from its parents, or from itself if it survived. "
        "The numbers are those of the gallery, and dark lines are their ancestry."
    )
    columns = generations(rounds)
    if latest[0].number > 1 or len(columns) > MAX_COLUMNS:
        caption += f" These are the last {wording.counted(min(len(columns), MAX_COLUMNS), 'generation')}."
    if (rows := max(map(len, columns.values()))) > MAX_ROWS:
        caption += f" A column shows {MAX_ROWS} tasks at most: those ancestors, and then the fittest."
    height = 1.2 + 0.12 * min(max(8, rows), MAX_ROWS)
    picture = charts.wide_picture(caption, height, lambda axes: draw_lineage(axes, rounds, marked, species))
    return Section("Lineage", "Which tasks came from which.", pictures=[picture])


def _fittest(client: Client, run: Run, sample: Sample, rank_all: bool) -> list[Chosen]:
    """The ranking of `coevo evolve` reads every round. Without it, the latest tasks are the fittest."""
    if rank_all:
        return [
            (each.task, each.member, each.fitness)
            for each in best_tasks(client, run.name, GALLERY, run.rounds)
        ]
    members: dict[str, Member] = {}
    for played in reversed(sample.latest):
        for member in sorted(played.members, key=lambda each: -each.fitness):
            if member.status in BREEDING and len(members) < GALLERY:
                members.setdefault(member.task_id, member)
    return [(client.get_task(each.task_id), each, each.fitness) for each in members.values()]


def _agent(run: Run, sample: Sample) -> Evaluation | None:
    """One agent plays a whole curriculum, so its latest policy suits every course."""
    on_terrain = run.kind == "evolve" and run.settings.get("family") in BODIES
    shared = stored_settings(run).get("learner", on_terrain and "ppo") == "ppo"
    latest = (best_policy(each.evaluations) for each in reversed(sample.spread))
    return next(filter(None, latest), None) if shared else None


def _measured(client: Client, run: Run, tasks: Sequence[Task]) -> dict[str, Assessment]:
    """Each task's latest assessment in the run or its audits, or else anywhere, as from `coevo search`."""
    measured: dict[str, Assessment] = {}
    for task in tasks:
        lists = (
            client.list_assessments(name, task=task.id, sort="-time", limit=ROUND_EVALUATIONS)
            for name in (run.name, None)
        )
        searched = (each for each in chain.from_iterable(lists) if not is_returns_group(each.group))
        if assessment := next(searched, None):
            measured[task.id] = assessment
    return measured


def _gallery(
    client: Client,
    chosen: Sequence[Chosen],
    measured: Mapping[str, Assessment],
    agent: Evaluation | None,
    rank_all: bool,
) -> Section:
    if not chosen:
        return Section("Gallery", "No task was kept." if rank_all else "No task was kept in the last rounds.")
    cards = [_card(client, each, measured, str(number), agent) for number, each in enumerate(chosen, 1)]
    text = (
        "The fittest tasks of the whole run, each distinct from the others."
        if rank_all
        else "The fittest of the latest tasks."
    )
    if not agent:
        text += " The policy is the best that is stored from the task's last round."
    else:
        text += f" The policy is the agent's after round {agent.round:,}."
    if has_rings(chosen[0][0]):
        text += f" {RINGS}"
    return Section("Gallery", text, cards=cards)


def _card(
    client: Client, chosen: Chosen, measured: Mapping[str, Assessment], badge: str, agent: Evaluation | None
) -> Card:
    task, member, fitness = chosen
    own = best_policy(
        client.list_evaluations(member.run, round=member.round, task=task.id, limit=ROUND_EVALUATIONS)
    )
    facts = {"fitness": wording.number(fitness), "difficulty": wording.number(member.difficulty)}
    facts |= {"held-out score": wording.number(own.score)} if own else {"score": wording.number(member.score)}
    estimates = client.list_members(member.run, task=task.id, min_estimated_tic=0, sort="-time", limit=1)
    if estimated := next(estimates, None):
        facts["estimated TIC"] = wording.percent(estimated.estimated_tic)
    if task.id in measured:
        facts["measured TIC"] = wording.percent(measured[task.id].tic)
    facts |= {"round": f"{member.round:,}", "species": str(member.species)}
    shown = agent if agent and agent.family == task.family else own
    return task_card(client, task, facts, shown, badge)


def _searches(client: Client, run: Run, measured: Mapping[str, Assessment]) -> Section:
    """The curves of the gallery's tasks, and as room allows of the other tasks of the run's summary."""
    shown = dict(measured)
    for each in client.list_assessments(run.name, group=SUMMARY, sort="-time", limit=GALLERY):
        if len(shown) < GALLERY:
            shown.setdefault(each.task_id, each)
    pictures = [
        curves_picture(client, each, f"{task_label(client.get_task(id))}: TIC {wording.percent(each.tic)}")
        for id, each in shown.items()
    ]
    text = f"Searches on the run's best tasks. {TIC}" if pictures else "No search on these tasks is stored."
    advice = "After coevo audit, this part compares the run's best tasks with sampled ones."
    return Section("Convergence", f"{text} {advice}", pictures=pictures)
