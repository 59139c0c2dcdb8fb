"""Playing a run of the loop at the terminal: its progress, and then its summary."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from coevo.api.connection import open_client
from coevo.cli.box2d import on_box2d, print_box2d
from coevo.cli.output import note, print_json, printable, progress, short_id
from coevo.dynamics.equations import format_equation
from coevo.dynamics.task import DynamicsTask
from coevo.families.catalog import family_of
from coevo.families.dynamics import equations
from coevo.learners.elitist.settings import SearchSettings
from coevo.records.content import JsonObject, field_values
from coevo.report.wording import counted

if TYPE_CHECKING:
    from coevo.loop import Evolution
    from coevo.studies import RunSummary

BOX2D_EPISODES = 100


def play(
    evolution: Evolution,
    name: str | None,
    db: Path | None,
    server: str | None,
    as_json: bool,
    measure: int = 0,
    box2d: bool = False,
    steered_by: list[str] | None = None,
) -> None:
    from coevo.studies import summarise_run
    from coevo.studies.assessing import Protocol

    def waiting(number: int, tasks: int) -> None:
        advance(0, f"round {number}: {counted(tasks, 'task')} waiting for a learner")

    context, remote = evolution.context, evolution.loop.settings.learner.name == "remote"
    context.waiting, rounds = waiting, context.last_round
    with open_client(db, server, device=context.device) as client:
        evolution.open(client, name)
        name, done = context.run, evolution.loop.round
        if steered_by:
            client.update_run(name, steered_by=steered_by)
        if rounds is None or done < rounds:
            span = f"from round {done + 1}" if rounds is None else f"rounds {done + 1} to {rounds}"
            learners = f" Learners ask {client.address} for its assignments." if remote else ""
            note(f"Run {name}: {span}.{learners} If it is stopped, the same command resumes it.")
        with progress(name, rounds, min(done, rounds or done)) as advance:
            for played in evolution:
                advance(1, status := f"round {played.number}: {_status(played.statistics)}")
                if remote and not as_json:
                    print(status.capitalize(), flush=True)
                elif not sys.stderr.isatty():
                    note(status)
        with progress("Measuring TIC", measure * Protocol.runs * SearchSettings.generations) as advance:
            summary = summarise_run(client, name, measure, context.executor, advance)
        elsewhere = on_box2d(client.get_policy(summary.policy_id), BOX2D_EPISODES) if box2d else None
    if as_json:
        fields = field_values(summary)
        print_json(fields.pop("statistics") | fields | {"box2d": elsewhere})
    else:
        _print_summary(summary)
        print_box2d(elsewhere)


def _status(figures: JsonObject) -> str:
    if "validation" in figures:
        return f"{figures['validation']['progress']:.1%} reached"
    kept = f"{counted(figures['kept'], 'task')} kept"
    if "learners" in figures:
        return (
            f"{counted(figures['learners'], 'learner')}, {kept}, mean score {figures['mean_score'] or 0:.2f}"
        )
    return f"{kept}, best fitness {figures['best_fitness'] or 0:.2f}"


def _figures(values: dict[str, float | None]) -> str:
    return "  ".join(f"{name} {value:.2f}" for name, value in values.items() if value is not None)


def _print_summary(summary: RunSummary) -> None:
    figures = summary.statistics
    totals = [counted(summary.rounds, "round"), counted(summary.steps, "step")]
    policy = [f"policy {summary.policy_id}"] if summary.policy_id else []
    print(f"Run {printable(summary.run)}: {', '.join(totals + policy)}.")
    if reached := figures.get("validation"):
        levels, base = reached["progress"], reached["base"]
        print(f"Distance: {levels:.1%} on validation levels, {base:.1%} on the base course.")
        print("By level: " + "  ".join(f"{each:.0%}" for each in reached["levels"]))
    if summary.policy_id:
        return
    if "novel" in figures:
        print(f"{counted(figures['novel'], 'novel task')}, {figures['novel_solved']:,} of them solved.")
    ranking = "how likely they are to be deep" if summary.criterion == "tic" else summary.criterion
    print(
        f"\nThe best distinct tasks, ranked by {ranking}:" if summary.hardest else "\nEvery task was pruned."
    )
    for each in summary.hardest:
        shown = {"fitness": each.fitness, "agents' score": each.score, "estimated TIC": each.estimated_tic}
        print(f"\n{short_id(each.id)}  round {each.round}  {_figures(shown)}")
        if measured := _figures({"TIC": each.tic, "gain": each.gain, "held-out score": each.final_score}):
            print(f"  Ten fresh searches:  {measured}")
        if not isinstance(task := each.task, DynamicsTask) or task.system:
            print(f"  {family_of(task).summary(task)}")
            continue
        for variable, rate in equations(task).items():
            print(f"  d{variable}/dt = {rate}")
        if task.reward.rate:
            print(f"  dR/dt  = {format_equation(task.reward.rate, task.shape)}")
