"""The family of users' own environments, whose tasks coevo stores and does not simulate."""

from typing import Any

from coevo.core.errors import InvalidArgument
from coevo.core.tables import TOP, format_tables, read_table
from coevo.families.base import Family
from coevo.parameters.task import FAMILY, ParameterTask, format_values


class ParameterFamily(Family[ParameterTask]):
    name = genome = FAMILY

    from_definition = staticmethod(ParameterTask.from_definition)

    def from_table(self, parsed: dict[str, Any]) -> ParameterTask:
        if any(key.strip().lower() == "parameters" for key in parsed):
            raise InvalidArgument(
                "this is a space of parameters, and not one task; give it to coevo.curriculum, "
                "or to coevo teach --space"
            )
        top = read_table(parsed, TOP, {TOP: ["name", "space", "values"]})
        return ParameterTask(top.get("space", ""), top.get("values", {}), top.get("name", ""))

    def format(self, task: ParameterTask) -> str:
        top = {"family": FAMILY, "name": task.name or None, "space": task.space}
        return format_tables(top, values=task.values)

    def summary(self, task: ParameterTask) -> str:
        return format_values(task.values)

    def details(self, task: ParameterTask) -> dict[str, object]:
        return {"space": task.space, "values": dict(task.values)}
