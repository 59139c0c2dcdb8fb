"""What earlier releases stored for a run, in today's form. The record itself is never rewritten."""

from collections.abc import Mapping
from typing import Any

from coevo.core.checkpoint import read_checkpoint
from coevo.core.errors import InvalidArgument
from coevo.core.seeds import derive_seed
from coevo.records.content import JsonObject, flatten
from coevo.records.results import Run
from coevo.records.trials import CURRICULUM

# The form of the loop's checkpoints. Those of 0.1.0 and 0.2.0 have none.
LOOP_FORMAT = 2
# The command that began a stored run may hold these names too.
RENAMED = {"slots": "num_envs", "ppo.trace": "ppo.gae_lambda"}
# The settings of 0.2.0's NEAT on courses, which bred networks. Its runs go on as they began.
NETWORK_SETTINGS = {
    "bike": {"mutation": 0.2, "growth": 2.0, "rehearsal": 0.33, "rewards": 0.3, "fresh": True},
    "walker": {"mutation": 0.15, "growth": 0.5, "rehearsal": 0.15, "rewards": 0.3, "fresh": True},
}
_PROBES = {"probes": 1, "probe.population": 100, "probe.elites": 10, "probe.generations": 10}
_BIKE_REACH = {"cnn": 2.0, "labelling": 2.0, "alp-gmm": 2.0, "plr": 1.75, "accel": 1.75, "random": 1.25}
_ACCEL = {
    "bike": {"fresh": True, "stride": 1.0, "breed": 0.25},
    "walker": {"fresh": False, "stride": 0.3, "breed": 0.5},
}


def earlier_defaults(family: str, teacher: str, today: Mapping[str, Any]) -> dict[str, Any]:
    """What a run of 0.1.0 or 0.2.0 had where its command gave no value, from today's for a short run."""
    if family == "dynamics":
        changed = _PROBES | {"gain_floor": 0.45}
        return {name: changed.get(name, value) for name, value in today.items()}
    defaults = {**today, "reach": _BIKE_REACH.get(teacher, 1.5) if family == "bike" else 1.0}
    if "num_envs" in today:
        defaults |= {"tasks": min(today["tasks"], 64), "num_envs": 64, "suite_version": 1}
    if teacher == "neat":
        del defaults["replay"], defaults["breadth"]
        defaults |= NETWORK_SETTINGS[family] | {"tasks": 48, "criterion": "spread"}
    return defaults | (_ACCEL[family] if teacher == "accel" else {})


def stored_settings(run: Run) -> JsonObject:
    """A run's settings by dotted name."""
    settings = dict(run.settings)
    if isinstance(tuition := settings.pop("tuition", None), dict):
        settings |= {name: tuition.get(name) for name in ("criterion", "tasks", "seed")}
        space = flatten(tuition)
        settings |= {"reach": space.get("space.reach"), "episode_steps": space.get("space.steps")}
        settings["teacher_settings"] = tuition.get("options")
    if "teacher" in settings and run.kind != CURRICULUM:
        local = "ppo" if "ppo" in settings else "elitist"
        settings.setdefault("learner", "remote" if run.kind == "teach" else local)
    return {RENAMED.get(name, name): value for name, value in flatten(settings).items()}


def read_loop_checkpoint(checkpoint: bytes, settings: Mapping[str, Any]) -> tuple[JsonObject, dict[str, Any]]:
    """The loop's state and the learner's arrays. `settings` are the run's, as JSON."""
    state, arrays = read_checkpoint(checkpoint)
    if state.get("loop", LOOP_FORMAT) != LOOP_FORMAT:
        raise InvalidArgument(f"this run's checkpoint has format {state['loop']}; upgrade coevo to resume it")
    if "loop" in state:
        return state, arrays
    arrays.pop("panel", None)
    pretraining = state.get("pretraining", 0)
    agent_steps = read_checkpoint(arrays["learner"].tobytes())[0]["steps"] if "learner" in arrays else 0
    entries = state.get("archive", {}).get("entries", [])
    return {
        "round": state["round"],
        "spent": agent_steps - pretraining,
        "teacher": _teacher_state(state["teacher"], settings),
        "learner": {"pretraining": pretraining, "probes": {}},
        "archive": {task_id: solved for task_id, _, _, solved in entries},
    }, arrays


def _teacher_state(state: JsonObject, settings: Mapping[str, Any]) -> JsonObject:
    """Genes had innovation numbers of their own, and a network's ground followed from its key."""
    teacher, on_equations = settings["teacher"], settings["family"] == "dynamics"

    def genes(key: int, numbered: list[Any]) -> list[Any]:
        plain = [gene[1:] for gene in numbered]
        return plain if on_equations else [plain, derive_seed(settings["seed"], "ground", key)]

    if teacher == "random":
        return {"generation": state["first"] // settings["tasks"] if on_equations else state["counters"][0]}
    if teacher in ("plr", "accel") and on_equations:
        for name in ("buffer", "replays", "trials"):
            state[name] = [[key, genes(key, numbered), *rest] for key, numbered, *rest in state[name]]
    if teacher in ("neat", "neat-paper", "mutation"):
        species = {key: number for number, _, members in state.get("species", ()) for key in members}
        population = [
            [key, genes(key, numbered), parents, species.get(key, 0)]
            for key, parents, numbered in state["genomes"]
        ]
        if teacher == "mutation":
            return {"counters": [0, state["counters"][0]], "population": population}
        next_key, next_species, _ = state["counters"]
        counters = [state["generation"], next_key - 1]
        return {"counters": counters, "population": population, "last_species": next_species - 1}
    return state
