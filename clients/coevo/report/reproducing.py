"""A run's settings, and the command that gives them."""

import json
import shlex
from collections.abc import Container, Mapping
from dataclasses import asdict, dataclass, field

from coevo.client import Run
from coevo.dynamics.task import HitmapSettings
from coevo.experiments.audit import AuditSettings
from coevo.experiments.reward_study import Study
from coevo.experiments.settings import EvolveSettings
from coevo.experiments.teach_settings import TeachSettings
from coevo.families.catalog import BUILTIN
from coevo.learners.ppo_settings import PpoSettings
from coevo.records.content import JsonObject, dump_json
from coevo.report.page import Section
from coevo.teachers.catalog import TEACHERS
from coevo.teachers.criteria import CRITERIA

MAX_SETTINGS = 300


@dataclass(frozen=True)
class Command:
    """A command's `words`, and the setting that each of its `options` gives.

    `others` holds what it makes of the remaining settings, and `choices` the only values that some can take.
    """

    words: list[str]
    options: Mapping[str, str]
    others: JsonObject
    argument: str | None = None
    choices: Mapping[str, Container[str]] = field(default_factory=dict)
    advice: list[str] = field(default_factory=list)


def flatten(settings: JsonObject, prefix: str = "") -> JsonObject:
    """Nested settings by their dotted names."""
    flat: JsonObject = {}
    for name, value in settings.items():
        flat |= flatten(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def options_for(prefix: str, *names: str) -> dict[str, str]:
    """Options that are named as their settings are."""
    return {name.replace("_", "-"): prefix + name for name in names}


def settings_section(run: Run, command: Command | None) -> Section:
    """The command is shown only if it gives the very settings that are stored."""
    title, settings = "Settings", flatten(run.settings)
    listed = {name: _text(value) for name, value in list(settings.items())[:MAX_SETTINGS]}
    if command is None or not settings.keys() >= set(command.options.values()):
        return Section(title, "A program recorded this run, so no command repeats it.", settings=listed)
    usual = flatten(json.loads(dump_json(command.others)))
    unreachable = [
        name
        for name, value in settings.items()
        if name not in command.options.values() and (name not in usual or usual[name] != value)
    ]
    unreachable += [name for name, known in command.choices.items() if str(settings[name]) not in known]
    if unreachable:
        text = f"No command repeats this run, because no option sets {', '.join(unreachable[:10])}."
        return Section(title, f"{text} It was started from Python.", settings=listed)
    words = ["coevo", *command.words]
    for option, name in command.options.items():
        if isinstance(value := settings[name], bool):
            words += [f"--{option}"] * value
        else:
            words.append(f"--{option}={_text(value)}")
    if command.argument is not None:
        words += ("--", command.argument) if command.argument.startswith("-") else (command.argument,)
    text = (
        "This command gives the settings below. On the run's database it resumes the run, and on a new one "
        "it repeats it. To choose the database, put --db or --server among the options."
    )
    return Section(title, " ".join([text, *command.advice]), list(map(shlex.quote, words)), settings=listed)


def evolve_command(run: Run) -> Command:
    settings = flatten(run.settings)
    options = options_for("", "tasks", "teacher", "criterion", "probes", "gain_floor", "novelty", "seed") | {
        "generations": "agents.generations",
        "probe-generations": "probe.generations",
        "probe-population": "probe.population",
    }
    others = EvolveSettings().to_json()
    if isinstance(population := settings.get("probe.population"), int):
        others["probe"]["elites"] = max(1, population // 10)
    return _with_distribution(run, options, others)


def teach_command(run: Run) -> Command:
    options = options_for("", "tasks", "budget", "teacher", "criterion", "random_policies", "seed")
    command = _with_distribution(run, options, TeachSettings().to_json())
    command.advice.append("The tasks follow the learners' scores, so a repeat needs the same learners.")
    return command


def train_command(run: Run, recorded_steps: int) -> Command:
    task_id, budget = run.settings["task"], run.settings["ppo"]["anneal"]
    # The command always anneals, so a run that does not differs from these settings.
    ppo = asdict(PpoSettings()) | {"anneal": max(budget, 1)}
    # The defaults of TrainSettings, whose module needs torch.
    others = {"task": task_id, "ppo": ppo, "slots": 32, "updates": 32}
    builtin = next((name for name, task in BUILTIN.items() if task.id == task_id), None)
    words = ["train", f"--run={run.name}", f"--steps={max(budget, recorded_steps)}"]
    command = Command(words, options_for("", "seed"), others, builtin or task_id)
    if not builtin:
        command.advice.append("On a new database, name the task's file in place of its id.")
    if recorded_steps > budget:
        command.advice.append(
            f"The run was extended, so to repeat it, first run it with --steps={budget}. "
            "Only whole rounds are recorded, and the extension may have ended a little later."
        )
    return command


def audit_command(run: Run) -> Command:
    audited, rounds = run.settings["audited"], run.settings["rounds"]
    options = options_for("", "tasks") | options_for("protocol.", "runs", "seed")
    options |= options_for("protocol.search.", "generations")
    others = {"audited": audited, "rounds": rounds, **asdict(AuditSettings())}
    advice = f"It needs the audited run as it was after round {rounds}: more rounds make it another audit."
    return Command(["audit"], options, others, audited, advice=[advice])


def rewards_command(run: Run) -> Command:
    options = options_for("", "tasks", "treatments") | options_for("protocol.", "runs", "seed")
    options |= options_for("protocol.search.", "generations", "population", "elites", "episodes", "mutation")
    options |= {"hitmap-resolution": "hitmap.resolution"}
    return Command(["study", "rewards", f"--run={run.name}"], options, asdict(Study()))


def _with_distribution(run: Run, options: dict[str, str], others: JsonObject) -> Command:
    options = options | options_for("distribution.shape.", "cyclic", "bounded", "actions")
    options |= options_for("distribution.", "terms", "degree", "treatment", "viability", "dt", "integrator")
    options["episode-steps"] = "distribution.steps"
    if (resolution := "distribution.hitmap.resolution") in flatten(run.settings):
        options["hitmap-resolution"] = resolution
        others["distribution"]["hitmap"] = asdict(HitmapSettings())
    rounds = [f"--rounds={run.rounds}"] if run.rounds else []
    return Command(
        [run.kind, f"--run={run.name}", *rounds],
        options,
        others,
        choices={"teacher": TEACHERS, "criterion": CRITERIA},
    )


def _text(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(_text, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
