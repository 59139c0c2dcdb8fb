"""The option --box2d."""

from typing import Annotated

from typer import Option

from coevo.core.policy import Population
from coevo.records.content import JsonObject

Box2d = Annotated[
    bool, Option("--box2d", help="Also run a walker's policy on Gymnasium's BipedalWalker and Hardcore.")
]

_HARDCORE = {"BipedalWalker-v3": False, "BipedalWalkerHardcore-v3": True}


def on_box2d(policy: Population, episodes: int) -> dict[str, JsonObject]:
    from coevo.studies.box2d import evaluate_on_box2d

    results = {env: evaluate_on_box2d(policy, range(episodes), hard) for env, hard in _HARDCORE.items()}
    return {
        env: {
            "mean_return": float(each.returns.mean()),
            "finished": int(each.finished.sum()),
            "returns": each.returns,
        }
        for env, each in results.items()
    }


def print_box2d(results: dict[str, JsonObject] | None) -> None:
    for env, figures in (results or {}).items():
        finished = f"{figures['finished']} of {len(figures['returns'])} finished"
        print(f"{env}: mean return {figures['mean_return']:.1f}, {finished}.")
