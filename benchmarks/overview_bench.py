"""What the overview's parts are given, what they give, and the peers that several of them share."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property, partial, wraps
from pathlib import Path
from typing import Any, NamedTuple

import peers
from harness import best_times, command, program
from serving import server_process

from coevo.client import connect
from coevo.dynamics.sampling import Distribution
from coevo.families.catalog import family_of

CORES = 2
COMMAND = "command"
GENERATION_STEPS = 200 * 25 * 200


class Case(NamedTuple):
    """`peer` takes what `run` gave, and gives a name and the seconds for the same work.

    A case that is long, or keeps what it computes, runs `once`. An earlier one has compiled its kernels.
    """

    feature: str
    size: str
    interface: str
    run: Callable[[], Any]
    peer: Callable[[Any], tuple[str, float]] | None = None
    once: bool = False


def seconds_of(contenders, seconds=0.6):
    """The shortest time of any of a peer's forms."""
    return min(best_times(contenders, seconds, 2).values())


def shared(measure):
    """Measure a peer for the first part that needs it, and keep the figure for the others."""

    @wraps(measure)
    def kept(bench, *arguments):
        file = bench.shared / f"{measure.__name__}{arguments}.json"
        if not file.exists():
            file.write_text(json.dumps(measure(bench, *arguments)))
        return json.loads(file.read_text())

    return kept


class Bench(ExitStack):
    """A part's folder, seed and sampled task, and a server process that starts when it is first needed."""

    def __init__(self, part, seed, shared):
        super().__init__()
        self.seed, self.shared, self.folder = seed, shared, shared / part
        self.folder.mkdir(exist_ok=True)
        self.task = Distribution().sample(seed)

    @cached_property
    def server(self):
        return self.enter_context(server_process(self.folder / "served.db", "--quiet"))

    @cached_property
    def client(self):
        return self.enter_context(connect(self.server[1]))

    def file(self, task):
        (path := self.folder / f"{task.id}.toml").write_text(family_of(task).format(task))
        return path

    def command(self, *arguments):
        """A command on the part's own database, where `harness.command` has a new one each time."""
        return partial(command, *arguments, folder=self.folder)

    def generation(self, policies):
        """The arguments of `score`."""
        from coevo.core.breeding import random_population
        from coevo.dynamics.rewards import simulator_for
        from coevo.dynamics.starts import search_starts

        population = random_population((3, 50, 20, 1), policies, self.seed)
        return simulator_for(self.task), population, search_starts(self.task)

    @shared
    def jax_generation(self, policies):
        """The seconds of the fastest form, and the three best. Past the usual size, only its best run."""
        from coevo.dynamics.scoring import score

        inputs = self.generation(policies)
        forms = peers.jax_forms(*inputs) | peers.split_over_threads(peers.jax_forms, *inputs, CORES)
        if policies > 200:
            forms = {name: forms[name] for name in self.jax_generation(200)[1]}
        best = peers.shortlist(forms, score(*inputs).returns)
        return min(best_times(best, 0.3, 2, warm_up=False).values()), list(best)

    @shared
    def jax_start(self):
        code = f"import peers; peers.first_generation({self.seed})"
        return seconds_of({"": partial(program, code, folder=Path(__file__).parent)}, 0)

    def jax(self, steps):
        """JAX is charged for scoring so many steps, and for no breeding, rewards, baselines or record."""
        return "JAX, scoring", steps / GENERATION_STEPS * self.jax_generation(200)[0]

    def jax_process(self, result):
        return "JAX, start and scoring", self.jax_start() + self.jax(result["steps"])[1]

    @shared
    def sb3_step(self, slots):
        import torch
        from ppo_peer import Peer

        from coevo.learners.ppo.settings import PpoSettings

        peer, rollout = Peer(PpoSettings(), slots, self.seed), PpoSettings.rollout // slots * slots

        def train(threads):
            torch.set_num_threads(threads)
            peer.train(rollout)

        # Next to a whole rollout, warming up is brief.
        forms = {threads: partial(train, threads) for threads in (CORES, 1)}
        return min(best_times(forms, 0, 1, warm_up=False).values()) / rollout

    @shared
    def sb3_start(self):
        code = "from stable_baselines3 import PPO; PPO('MlpPolicy', 'BipedalWalker-v3', device='cpu')"
        return seconds_of({"": partial(program, code)}, 0)

    def sb3(self, slots, training):
        return "SB3", training.steps * self.sb3_step(slots)

    def sb3_process(self, result):
        steps = result["steps"] + result.get("pretraining", 0)
        return "SB3, start and training", self.sb3_start() + steps * self.sb3_step(32)
