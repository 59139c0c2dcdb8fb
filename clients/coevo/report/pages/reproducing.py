"""A run's settings, and the command that gives them."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

from coevo.client import Run
from coevo.core.errors import InvalidArgument
from coevo.dynamics.task import HitmapSettings
from coevo.families.catalog import BUILTIN
from coevo.loop.defaults import OPTIONS
from coevo.loop.resuming import as_stored
from coevo.loop.settings import RunSettings
from coevo.loop.upgrades import stored_settings
from coevo.records.content import JsonObject
from coevo.report.pages.page import Section
from coevo.spaces.parameters import ParameterSpace
from coevo.studies.audit import AuditSettings
from coevo.studies.compare.study import suite_id
from coevo.studies.curricula.study import QUICK, CurriculumStudy
from coevo.studies.rewards.study import Study
from coevo.studies.suites.scoring import load_suite
from coevo.studies.training.settings import TrainSettings

MAX_SETTINGS = 300
# The settings of the loop that are options by their own names.
_LOOP_OPTIONS = (
    *("family", "teacher", "criterion", "tasks", "seed", "budget", "random_policies", "episode_steps"),
    *("probes", "gain_floor", "steps"),
)


@dataclass(frozen=True)
class Command:
    """A command's `words`, and the setting that each of its `options` gives.

    `others` holds what it makes of the remaining settings.
    """

    words: list[str]
    options: Mapping[str, str]
    others: JsonObject
    arguments: Sequence[str] = ()
    advice: list[str] = field(default_factory=list)


def _options(prefix: str, *names: str) -> dict[str, str]:
    """Options that are named as their settings are."""
    return {name.replace("_", "-"): prefix + name for name in names}


def settings_section(run: Run, command: Command | None) -> Section:
    """The command is shown only if it gives the very settings that are stored."""
    title, settings = "Settings", stored_settings(run)
    listed = {name: _text(value) for name, value in list(settings.items())[:MAX_SETTINGS]}
    if command is None or not settings.keys() >= set(command.options.values()):
        return Section(title, "A program recorded this run, so no command repeats it.", settings=listed)
    usual = as_stored(command.others)
    unreachable = [
        name
        for name, value in settings.items()
        if name not in command.options.values() and (name not in usual or usual[name] != value)
    ]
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
    words += ["--"] * any(each.startswith("-") for each in command.arguments) + [*command.arguments]
    text = (
        "This command gives the settings below. On the run's database it resumes the run, and on a new one "
        "it repeats it. To choose the database, put --db or --server among the options."
    )
    return Section(title, " ".join([text, *command.advice]), list(map(shlex.quote, words)), settings=listed)


def loop_command(run: Run) -> Command | None:
    """Of `coevo evolve` or `coevo teach`. What has no option of its own is set only if it is unusual."""
    settings = stored_settings(run)
    family, teacher, learner = (str(settings.get(name)) for name in ("family", "teacher", "learner"))
    # Some defaults follow from these.
    chosen = {name: settings[name] for name in ("criterion", "steps") if name in settings}
    try:
        others = RunSettings.of(family, teacher, learner, **chosen)
    except InvalidArgument:
        return None
    usual = as_stored(others.to_json())
    options = _options("", *_LOOP_OPTIONS, *(("learner", "novelty") if run.kind == "evolve" else ()))
    options |= {option.replace("_", "-"): name for option, name in OPTIONS.items() if name in usual}
    options = {option: name for option, name in options.items() if name in settings and name in usual}
    for name, value in settings.items():
        if name in usual and name not in options.values() and value != usual[name] and name != "ppo.anneal":
            options[f"set={name.removeprefix('teacher_settings.')}"] = name
    if (resolution := "distribution.hitmap.resolution") in settings:
        options["hitmap-resolution"] = resolution
        usual["distribution.hitmap"] = asdict(HitmapSettings())
    rounds = [f"--rounds={run.rounds}"] if run.rounds else []
    command = Command([run.kind, f"--run={run.name}", *rounds], options, usual)
    if run.kind == "teach":
        command.advice.append("The tasks follow the learners' scores, so a repeat needs the same learners.")
    return command


def curriculum_command(run: Run, space: ParameterSpace) -> Command:
    own = run.settings.get("teacher_settings")
    options = _options("", "teacher", "criterion", "tasks", "seed")
    options |= {f"set={name}": f"teacher_settings.{name}" for name in (own if isinstance(own, dict) else ())}
    others = {"family": space.family, "space": space.to_table()}
    advice = "It needs the space's file as space.toml, and a repeat needs the same results in the same order."
    return Command(["teach", f"--run={run.name}", "--space=space.toml"], options, others, advice=[advice])


def train_command(run: Run, recorded_steps: int) -> Command:
    task_id, budget = run.settings["task"], run.settings["ppo"]["anneal"]
    # The command always anneals, so a run that does not differs from these settings.
    others = asdict(TrainSettings()) | {"task": task_id}
    others["ppo"]["anneal"] = max(budget, 1)
    builtin = next((name for name, task in BUILTIN.items() if task.id == task_id), None)
    words = ["train", f"--run={run.name}", f"--steps={max(budget, recorded_steps)}"]
    command = Command(words, _options("", "seed"), others, [builtin or task_id])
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
    return Command(["audit"], options, others, [audited], advice=[advice])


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


def comparison_command(run: Run) -> Command:
    settings, options = run.settings, _options("", "tasks", "steps", "seeds", "seed")
    options |= _options("", *settings.keys() & {"population"})
    others = {name: settings[name] for name in ("compared", "suite")}
    command = Command(["compare", f"--run={run.name}"], options, others, list(map(str, settings["compared"])))
    if settings["suite"] != suite_id(load_suite()[: settings["tasks"]]):
        command.words.append("--suite=suite.json")
        command.advice.append("It needs the suite's file as suite.json.")
    command.advice.append("Learners of your own must be scored there first.")
    return command


def _text(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(_text, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
