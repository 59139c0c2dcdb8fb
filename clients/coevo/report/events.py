"""A run's figures as TensorBoard events."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from coevo.client import Client, Round, Run
from coevo.core.errors import InvalidArgument, missing_extra, quote
from coevo.records.files import checked_path, new_file
from coevo.report.files import make_folder
from coevo.report.pages.reading import figures_of, read_round


def save_events(client: Client, name: str, folder: str | Path) -> Path:
    """Write a run's figures to a new file of events in a folder, with a step for each round.

    Raises:
        Conflict: The folder already has this run's events.
    """
    try:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter
    except ImportError as error:
        raise missing_extra("a file of events", "tensorboard") from error
    run = client.get_run(name)
    if not run.rounds:
        raise InvalidArgument(f"run {quote(name)} has no round yet, and so no figures")
    started = run.create_time.timestamp()
    path = checked_path(folder) / f"events.out.tfevents.{started:.6f}.coevo"
    make_folder(path.parent)
    with new_file(path) as draft, draft.open("wb") as file:
        writer = RecordWriter(file)
        writer.write(Event(wall_time=started, file_version="brain.Event:2").SerializeToString())
        for recorded, scalars in _scalars(client, run):
            event = Event(wall_time=recorded.create_time.timestamp(), step=recorded.number)
            for tag, value in scalars.items():
                event.summary.value.add(tag=tag, simple_value=value)
            writer.write(event.SerializeToString())
    return path


def _scalars(client: Client, run: Run) -> Iterator[tuple[Round, dict[str, float]]]:
    steps = 0
    for recorded in islice(client.list_rounds(run.name), run.rounds):
        steps += recorded.steps
        stored = read_round(client, run.name, recorded.number)
        groups = {"statistics": figures_of(recorded), "tasks": stored.means, "held_out": stored.held_out}
        scalars = {f"{group}/{name}": value for group, own in groups.items() for name, value in own.items()}
        yield recorded, {"steps": steps, **scalars}
