"""Playing the rounds of many runs, on any workers, and recording them as they come."""

from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from typing import Any

from coevo.client import Client
from coevo.loop.run import Played, play_round
from coevo.loop.settings import RunSettings

# Runs in progress at once. Each holds a checkpoint in memory.
_UNDER_WAY = 256


def play_runs(
    client: Client,
    runs: Mapping[str, RunSettings],
    executor: Executor | None,
    advance: Callable[[int], None],
    play: Callable[[str, RunSettings, bytes | None], Played] = play_round,
) -> None:
    """Play and record all that is missing. `advance` hears of rounds, with those that were stored before.

    A job is one round of one run, so a stop loses at most a round on each worker.
    """
    submit = executor.submit if executor else run_here
    waiting, playing = deque(runs), dict[Future[Played], str]()

    def go_on(run: str, done: int, checkpoint: bytes | None) -> None:
        if done < runs[run].usual_rounds:
            playing[submit(play, run, runs[run], checkpoint)] = run

    while waiting or playing:
        while waiting and len(playing) < (_UNDER_WAY if executor else 1):
            run = waiting.popleft()
            done = runs[run].request().open(client, run).rounds
            advance(done)
            go_on(run, done, client.get_checkpoint(run))
        for future in wait(playing, return_when=FIRST_COMPLETED).done:
            run, played = playing.pop(future), future.result()
            played.record(client)
            advance(1)
            go_on(run, played.report.number, played.report.checkpoint)


def run_here(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_result(function(*arguments))
    return future
