"""The page of a run whose tasks evolve, with its own agents or with remote learners."""

from collections.abc import Mapping, Sequence
from itertools import chain

from coevo.client import Assessment, Client, Evaluation, Member, Run
from coevo.families.base import Task
from coevo.loop.selection import best_tasks
from coevo.loop.upgrades import stored_settings
from coevo.records.returns import is_returns_group, returns_group
from coevo.report import wording
from coevo.report.figures.style import task_label
from coevo.report.pages import charts
from coevo.report.pages.audit import TIC, comparison, comparison_headline, latest_audit
from coevo.report.pages.gallery import RINGS, curves_picture, has_rings, task_card
from coevo.report.pages.learner_tables import learners_section
from coevo.report.pages.lineage import MAX_COLUMNS, MAX_ROWS, draw_lineage, generations
from coevo.report.pages.page import Card, Page, Section
from coevo.report.pages.reading import (
    BREEDING,
    ROUND_EVALUATIONS,
    Sample,
    StoredRound,
    best_policy,
    read_sample,
    read_timeline,
)
from coevo.report.pages.reproducing import loop_command, settings_section
from coevo.report.pages.trends import on_terrain, species_colours, trends_page
from coevo.studies.summary import SUMMARY

GALLERY = 6

# A task of the gallery, with its latest appearance and its fitness.
Chosen = tuple[Task, Member, float]


def evolution_page(client: Client, run: Run) -> Page:
    sample = read_sample(client, run)
    rounds = [each for each in sample.spread if each.members]
    # The latest rounds count again, so that the lineage of a long run is not all grey.
    species = species_colours([*rounds, *sample.latest])
    page = trends_page(
        run, read_timeline(client, run), sample.spread, species, _reporting(client, run, rounds)
    )
    headlines, sections = list(page.headlines), list[Section | None](page.sections)
    if rounds:
        rank_all = len(sample.spread) == run.rounds and not on_terrain(run)
        chosen = _fittest(client, run, sample, rank_all)
        measured = _measured(client, run, [task for task, _, _ in chosen])
        sections += (
            _lineage(sample.latest, [member for _, member, _ in chosen], species),
            _gallery(client, chosen, measured, _agent(run, sample), rank_all, len(species) > 1),
        )
        if audit := latest_audit(client, run):
            headlines += comparison_headline(audit)
            sections.append(comparison(client, audit, with_curves=True))
        elif not on_terrain(run):
            sections.append(_searches(client, run, measured))
    sections += learners_section(client, run), settings_section(run, loop_command(run))
    return Page(page.summary, headlines, [each for each in sections if each], page.notes)


def _reporting(client: Client, run: Run, rounds: Sequence[StoredRound]) -> list[str]:
    """The learners that reported returns in the last of these rounds."""
    if not rounds:
        return []
    reports = client.list_assessments(
        run.name, group=returns_group(rounds[-1].number), limit=ROUND_EVALUATIONS
    )
    return [each.learner for each in reports]


def _lineage(
    latest: Sequence[StoredRound], marked: Sequence[Member], species: Mapping[int, str]
) -> Section | None:
    rounds = [each.members for each in latest if each.members]
    if not any(member.parent_keys for members in rounds for member in members):
        return None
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


def shares_agent(run: Run) -> bool:
    """Whether one agent plays a whole curriculum, so that its latest policy suits every task."""
    return bool(
        stored_settings(run).get("learner", run.kind == "evolve" and on_terrain(run) and "ppo") == "ppo"
    )


def _agent(run: Run, sample: Sample) -> Evaluation | None:
    latest = (best_policy(each.evaluations) for each in reversed(sample.spread))
    return next(filter(None, latest), None) if shares_agent(run) else None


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
    with_species: bool,
) -> Section:
    if not chosen:
        return Section("Gallery", "No task was kept." if rank_all else "No task was kept in the last rounds.")
    cards = [
        _card(client, each, measured, str(number), agent, with_species)
        for number, each in enumerate(chosen, 1)
    ]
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
    client: Client,
    chosen: Chosen,
    measured: Mapping[str, Assessment],
    badge: str,
    agent: Evaluation | None,
    with_species: bool,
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
    facts["round"] = f"{member.round:,}"
    if with_species:
        facts["species"] = str(member.species)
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
