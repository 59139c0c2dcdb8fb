"""A run's settings, and the command that gives them."""

import json
import shlex
from collections.abc import Container, Mapping
from dataclasses import asdict, dataclass, field

from coevo.client import Run
from coevo.dynamics.task import HitmapSettings
from coevo.experiments.audit import AuditSettings
from coevo.experiments.curriculum_settings import CurriculumSettings, Tuition
from coevo.experiments.curriculum_study import QUICK, CurriculumStudy
from coevo.experiments.reward_study import Study
from coevo.experiments.settings import EvolveSettings
from coevo.experiments.teach_settings import TeachSettings
from coevo.experiments.train_settings import TrainSettings
from coevo.families.catalog import BUILTIN
from coevo.learners.ppo_settings import MAX_STEPS
from coevo.learners.search import usual_elites
from coevo.records.content import JsonObject, dump_json, flatten
from coevo.report.page import Section
from coevo.teachers.catalog import TEACHERS
from coevo.teachers.course_catalog import COURSE_TEACHERS
from coevo.teachers.course_criteria import COURSE_CRITERIA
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


def _options(prefix: str, *names: str) -> dict[str, str]:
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
        return Section(title, f"{text} A study or a program started it.", settings=listed)
    words = ["coevo", *command.words]
    for option, name in command.options.items():
        value = settings[name]
        if option.startswith("set="):
            words.append(f"--{option}={json.dumps(value, separators=(',', ':'))}")
        elif isinstance(value, bool):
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
    options = _options("", "tasks", "teacher", "criterion", "probes", "gain_floor", "novelty", "seed") | {
        "generations": "agents.generations",
        "probe-generations": "probe.generations",
        "probe-population": "probe.population",
    }
    others = EvolveSettings().to_json()
    if isinstance(population := settings.get("probe.population"), int):
        others["probe"]["elites"] = usual_elites(population)
    return _with_distribution(run, options, others)


def teach_command(run: Run) -> Command:
    options = _options("", "tasks", "budget", "teacher", "criterion", "random_policies", "seed")
    return _with_distribution(run, options, TeachSettings().to_json())


def course_command(run: Run) -> Command:
    """Of `evolve` or `teach` on terrain."""
    settings, body = flatten(run.settings), run.settings["family"]
    options = _options("", "family", "teacher") | _options("tuition.", "criterion", "tasks", "seed")
    options |= {"episode-steps": "tuition.space.steps", "set=reach": "tuition.space.reach"}
    own = (name for name in settings if name.startswith("tuition.options."))
    options |= {f"set={name.removeprefix('tuition.options.')}": name for name in own}
    # Only the teacher's name and options depend on the teacher, and making some teachers needs torch.
    tuition, steps = Tuition.of(body, "random"), settings.get("steps")
    if run.kind == "teach":
        options["budget"], others = "budget", tuition.to_json()
    else:
        budget = steps if isinstance(steps, int) and 0 <= steps <= MAX_STEPS else None
        others = CurriculumSettings.of(tuition, budget).to_json()
        learner = (f"ppo.{name}" for name in others["ppo"] if name != "anneal")
        options |= {"steps": "steps"} | {
            f"set={name}": name for name in ("slots", "pretraining", "last_floor", *learner)
        }
    others["tuition"]["teacher"] = settings.get("teacher")
    return _evolution(
        run, options, others, {"teacher": COURSE_TEACHERS, "tuition.criterion": COURSE_CRITERIA}
    )


def train_command(run: Run, recorded_steps: int) -> Command:
    task_id, budget = run.settings["task"], run.settings["ppo"]["anneal"]
    # The command always anneals, so a run that does not differs from these settings.
    others = asdict(TrainSettings()) | {"task": task_id}
    others["ppo"]["anneal"] = max(budget, 1)
    builtin = next((name for name, task in BUILTIN.items() if task.id == task_id), None)
    words = ["train", f"--run={run.name}", f"--steps={max(budget, recorded_steps)}"]
    command = Command(words, _options("", "seed"), others, builtin or task_id)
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
    options = _options("", "tasks") | _options("protocol.", "runs", "seed")
    options |= _options("protocol.search.", "generations")
    others = {"audited": audited, "rounds": rounds, **asdict(AuditSettings())}
    advice = f"It needs the audited run as it was after round {rounds}: more rounds make it another audit."
    return Command(["audit"], options, others, audited, advice=[advice])


def rewards_command(run: Run) -> Command:
    options = _options("", "tasks", "treatments") | _options("protocol.", "runs", "seed")
    options |= _options("protocol.search.", "generations", "population", "elites", "episodes", "mutation")
    options |= {"hitmap-resolution": "hitmap.resolution"}
    return Command(["study", "rewards", f"--run={run.name}"], options, asdict(Study()))


def curricula_command(run: Run) -> Command:
    words = ["study", "curricula", f"--run={run.name}"]
    others = {name: getattr(CurriculumStudy, name) for name in QUICK}
    if run.settings.items() >= QUICK.items():
        words, others = [*words, "--quick"], QUICK
    options = _options("", "family", "teachers", "seeds", "steps", "seed")
    return Command(words, options, others | {"runs": run.settings["runs"]})


def _with_distribution(run: Run, options: dict[str, str], others: JsonObject) -> Command:
    options = options | _options("distribution.shape.", "cyclic", "bounded", "actions")
    options |= _options("distribution.", "terms", "degree", "treatment", "viability", "dt", "integrator")
    options["episode-steps"] = "distribution.steps"
    if (resolution := "distribution.hitmap.resolution") in flatten(run.settings):
        options["hitmap-resolution"] = resolution
        others["distribution"]["hitmap"] = asdict(HitmapSettings())
    return _evolution(run, options, others, {"teacher": TEACHERS, "criterion": CRITERIA})


def _evolution(
    run: Run, options: Mapping[str, str], others: JsonObject, choices: Mapping[str, Container[str]]
) -> Command:
    rounds = [f"--rounds={run.rounds}"] if run.rounds else []
    command = Command([run.kind, f"--run={run.name}", *rounds], options, others, choices=choices)
    if run.kind == "teach":
        command.advice.append("The tasks follow the learners' scores, so a repeat needs the same learners.")
    return command


def _text(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(_text, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
