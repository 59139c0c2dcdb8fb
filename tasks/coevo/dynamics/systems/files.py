"""The tables of a system's file."""

from collections.abc import Mapping
from typing import Any

from coevo.core.errors import InvalidArgument, quote
from coevo.core.tables import TOP, read_table
from coevo.dynamics.systems.expressions import find_name
from coevo.dynamics.systems.system import ActionVariable, Definition, StateVariable, System, SystemParameter

_SETTINGS = ("name", "dt", "steps", "integrator")
_USUAL = [("end", "0"), ("terminate", "0")]
_LAYOUT = {
    TOP: (*_SETTINGS, "state", "actions", "parameters", "let", "dynamics", "reward", "episode"),
    "under [reward]": ("rate", "end"),
    "under [episode]": ("terminate",),
}


def describes_system(parsed: Mapping[str, Any]) -> bool:
    return any(key.strip().lower() in ("state", "states") for key in parsed)


def system_from_table(parsed: dict[str, Any]) -> tuple[System, dict[str, Any]]:
    """The system in a parsed file, and the settings above its tables."""
    top = read_table(parsed, TOP, _LAYOUT)
    states, actions, parameters, definitions, written = (
        _named(top, heading) for heading in ("state", "actions", "parameters", "let", "dynamics")
    )
    reward, episode = (
        read_table(top.get(each, {}), f"under [{each}]", _LAYOUT) for each in ("reward", "episode")
    )
    if not reward:
        raise InvalidArgument('[reward] needs a rate for each second, such as rate = "-x^2", or an end')
    try:
        rates = {find_name(name, states): rate for name, rate in written.items()}
    except InvalidArgument as error:
        raise InvalidArgument(f"[dynamics] takes the variables of [state]: {error}") from None
    for name in states.keys() - rates.keys():
        raise InvalidArgument(f"[dynamics] has no equation for {quote(name)}")
    if len(rates) < len(written):
        raise InvalidArgument("[dynamics] gives one variable twice, in different letter case")
    system = System(
        tuple(_state(name, content, rates[name]) for name, content in states.items()),
        tuple(ActionVariable(name, **_entry(name, content, "range")) for name, content in actions.items()),
        tuple(_parameter(*each) for each in parameters.items()),
        tuple(Definition(*each) for each in definitions.items()),
        reward.get("rate", "0"),
        reward.get("end", "0"),
        episode.get("terminate", "0"),
    )
    return system, {name: top[name] for name in _SETTINGS if name in top}


def system_tables(system: System) -> dict[str, dict[str, Any]]:
    """What `system_from_table` reads."""
    return {
        "state": {
            each.name: _given(angle=each.angle or None, range=each.range, start=each.start)
            for each in system.states
        },
        "actions": {each.name: {"range": each.range} for each in system.actions},
        "parameters": {
            each.name: _given(value=each.value, low=each.range[0], high=each.range[1], log=each.log or None)
            if each.range
            else each.value
            for each in system.parameters
        },
        "let": {each.name: each.expression for each in system.definitions},
        "dynamics": {each.name: each.rate for each in system.states},
        "reward": _given(rate=system.reward_rate, end=system.end_reward),
        "episode": _given(terminate=system.terminate),
    }


def _given(**entries: object) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if value is not None and (key, value) not in _USUAL}


def _named(top: Mapping[str, Any], heading: str) -> dict[str, Any]:
    """A table whose keys are the user's names, and so keep their letter case."""
    if not isinstance(content := top.get(heading, {}), dict):
        raise InvalidArgument(f"[{heading}] must be a heading, with a line for each name under it")
    return content


def _entry(name: str, content: object, *keys: str) -> dict[str, Any]:
    if not isinstance(content, dict):
        raise InvalidArgument(
            f"{quote(name)} needs a table, as in {{ {keys[0]} = ... }}, not {quote(content)}"
        )
    place = f"in {quote(name)}"
    return read_table(content, place, {place: keys})


def _state(name: str, content: object, rate: str) -> StateVariable:
    entry = _entry(name, content, "start", "range", "angle")
    start = entry.pop("start", 0)
    return StateVariable(name, rate, **entry, start=start if isinstance(start, list) else (start, start))  # type: ignore[arg-type]


def _parameter(name: str, content: Any) -> SystemParameter:
    if not isinstance(content, dict):
        return SystemParameter(name, content)
    entry = _entry(name, content, "value", "low", "high", "log")
    if "value" not in entry or ("low" in entry) != ("high" in entry):
        raise InvalidArgument(f"the parameter {quote(name)} needs a value, and both low and high or neither")
    ends = (entry["low"], entry["high"]) if "low" in entry else None
    return SystemParameter(name, entry["value"], ends, entry.get("log", False))
