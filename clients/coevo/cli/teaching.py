"""`coevo teach --space`: the teacher of a curriculum whose learners run elsewhere."""

import time
from pathlib import Path

from coevo.api.connection import open_client
from coevo.cli.output import note, print_result
from coevo.loop.teaching import CurriculumSettings, Teaching
from coevo.records.content import JsonObject
from coevo.report.wording import counted
from coevo.spaces.parameters import ParameterSpace

POLL_SECONDS = 0.05
# Rounds can end hundreds of times a second.
NOTE_SECONDS = 2.0


def teach_space(
    file: Path,
    run: str,
    rounds: int | None,
    seed: int,
    changes: JsonObject,
    steered_by: list[str] | None,
    db: Path | None,
    server: str | None,
    as_json: bool,
) -> None:
    settings = CurriculumSettings.of(ParameterSpace.from_file(file), seed=seed, **changes)
    with open_client(db, server) as client:
        teaching, noted = Teaching(client, settings, run), 0.0
        if steered_by:
            client.update_run(run, steered_by=steered_by)
        note(
            f"Run {run}: from round {teaching.round}. Learners ask {client.address} for its trials. "
            "If it is stopped, the same command resumes it."
        )
        while rounds is None or teaching.round <= rounds:
            if not (played := teaching.advance()):
                time.sleep(POLL_SECONDS)
            elif time.monotonic() - noted > NOTE_SECONDS:
                noted, figures = time.monotonic(), played.statistics
                trials = counted(figures["trials"], "trial")
                note(f"round {played.number}: {trials} so far, mean score {figures['mean_score'] or 0:.2f}")
        done, results = teaching.round - 1, client.trial_log(run, count=1).total
    line = f"Run {run}: {counted(done, 'round')}, {counted(results, 'result')}."
    print_result(as_json, {"run": run, "rounds": done, "results": results}, line)
