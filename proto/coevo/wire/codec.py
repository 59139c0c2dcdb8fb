"""Domain values to and from messages, field by field under the same names.

A new record needs a message and an entry in `RECORDS`. Decoding calls its constructor, and so checks.
"""

import math
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import Message

from coevo.core.episodes import EndedEpisodes
from coevo.core.errors import InvalidArgument, check_count, quote
from coevo.core.policy import Population
from coevo.core.scale import Baselines, Scale
from coevo.dynamics.polynomial import Shape, Term
from coevo.dynamics.resolved import ResolvedReward
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.task import DynamicsTask, HitmapSettings, Reward
from coevo.families.base import PopulationScores, Task
from coevo.families.catalog import family_of
from coevo.records import reports, results
from coevo.records.changes import Change
from coevo.records.content import dump_json, load_json
from coevo.terrain.course import Course, Profile
from coevo.terrain.sampling import TerrainDistribution
from coevo.terrain.task import RewardWeights, TerrainTask, Variation

MAX_AXES = 64
# Far above any list that is accepted later, but refused before the time to decode it is spent.
MAX_REPEATED = 100_000

RECORDS: tuple[type, ...] = (
    *(Shape, Term, HitmapSettings, Reward, Distribution, ResolvedReward, Scale, Baselines, Population),
    *(reports.AssessmentReport, reports.MemberReport, reports.RoundReport, PopulationScores),
    *(results.TaskRecord, results.Evaluation, results.Assessment, results.Run, results.Round, results.Member),
    *(EndedEpisodes, results.EpisodeLog, reports.Offer, results.Assignment),
    *(Change, results.Descent, results.Standing, results.Replay),
    *(Course, Profile, RewardWeights, Variation, TerrainDistribution),
)

_EPOCH = datetime.fromtimestamp(0, UTC)
_GENOMES: dict[str, Callable[..., Task]] = {"dynamics": DynamicsTask, "terrain": TerrainTask}


class _Form(NamedTuple):
    """How one kind of message is made from a value, and a value from that message's fields."""

    split: Callable[[Any], Mapping[str, Any]]
    build: Callable[..., Any]


def encode(message: Message, value: Any) -> Message:
    """Fill an empty message from a domain value, or a request or response from a mapping of its fields."""
    form = _FORMS.get(message.DESCRIPTOR.name)
    values = form.split(value) if form else value
    for field in message.DESCRIPTOR.fields:
        if (content := values.get(field.name)) is None:
            continue
        try:
            if field.is_repeated and isinstance(content, str):
                raise TypeError("a list is needed")
            if field.message_type and field.is_repeated:
                for each in content:
                    encode(getattr(message, field.name).add(), each)
            elif field.message_type:
                encode(getattr(message, field.name), content).SetInParent()
            elif field.is_repeated:
                getattr(message, field.name).extend(content)
            else:
                setattr(message, field.name, content)
        except InvalidArgument:
            raise
        except (TypeError, ValueError, AttributeError, OverflowError) as error:
            raise InvalidArgument(f"{field.name} cannot be {quote(content)}: {error}") from None
    return message


def decode(message: Message) -> Any:
    """A message's domain value, or a dict for a request or response. Absent fields take their defaults."""
    values = {}
    for field in message.DESCRIPTOR.fields:
        if field.has_presence and not message.HasField(field.name):
            # An optional field sits in a oneof of its own.
            if not field.containing_oneof:
                raise InvalidArgument(f"{message.DESCRIPTOR.name}.{field.name} is required")
            continue
        content = getattr(message, field.name)
        if field.is_repeated:
            check_count(f"the number of {field.name}", len(content), 0, MAX_REPEATED)
            values[field.name] = tuple(map(decode, content) if field.message_type else content)
        else:
            values[field.name] = decode(content) if field.message_type else content
    form = _FORMS.get(message.DESCRIPTOR.name)
    return form.build(**values) if form else values


def is_value(message: type[Message]) -> bool:
    """Whether a message stands for a domain value, rather than being a request's or response's envelope."""
    return message.DESCRIPTOR.name in _FORMS


def _array_form(dtype: str) -> _Form:
    def split(values: Any) -> Mapping[str, Any]:
        with np.errstate(over="ignore"):
            array = np.asarray(values, dtype)
        return {"shape": array.shape, "data": array.tobytes()}

    def build(shape: tuple[int, ...], data: bytes) -> Any:
        fits = len(shape) <= MAX_AXES and all(0 <= length <= max(len(data), 2**16) for length in shape)
        if fits and math.prod(shape) * np.dtype(dtype).itemsize == len(data):
            try:
                # The copy is aligned and writable, as kernels need.
                return np.frombuffer(data, dtype).reshape(shape).astype(dtype[1:])
            except ValueError:
                pass
        raise InvalidArgument(f"{len(data):,} bytes are no {np.dtype(dtype)} array of shape {quote(shape)}")

    return _Form(split, build)


def _split_terrain(task: dict[str, Any]) -> Mapping[str, Any]:
    return task | {"course": None, "profile": task["course"]} if isinstance(task["course"], Profile) else task


def _build_terrain(
    profile: Profile | None = None, course: Course | None = None, **rest: Any
) -> dict[str, Any]:
    if not (ground := profile or course):
        raise InvalidArgument("a terrain task needs a `course` or a `profile`")
    return rest | {"course": ground}


def _split_task(task: Task) -> Mapping[str, Any]:
    return {"id": task.id, "name": task.name, family_of(task).genome: vars(task)}


def _build_task(id: str, name: str, **genomes: dict[str, Any]) -> Task:
    if not genomes:
        raise InvalidArgument("a task needs a genome, in its field `dynamics` or `terrain`")
    [(field, genome)] = genomes.items()
    task = _GENOMES[field](**genome, name=name)
    if id and id != task.id:
        raise InvalidArgument(
            f"the task sent as {quote(id)} has the id {task.id} here; "
            "its content has changed, or the client and the server simulate different revisions"
        )
    return task


def _split_time(time: datetime) -> Mapping[str, Any]:
    return {"seconds": (time - _EPOCH) // timedelta(seconds=1), "nanos": time.microsecond * 1000}


def _build_time(seconds: int, nanos: int) -> datetime:
    try:
        return _EPOCH + timedelta(0, seconds, nanos // 1000)
    except OverflowError:
        raise InvalidArgument(f"{seconds:,} seconds from 1970 is no time in the years 1 to 9999") from None


_FORMS = {record.__name__: _Form(vars, record) for record in RECORDS} | {
    "FloatArray": _array_form("<f4"),
    "DoubleArray": _array_form("<f8"),
    "IntArray": _array_form("<i4"),
    "LongArray": _array_form("<i8"),
    "JsonObject": _Form(lambda content: {"text": dump_json(content)}, load_json),
    "Timestamp": _Form(_split_time, _build_time),
    "Term": _Form(Term._asdict, Term),
    "Polynomial": _Form(lambda terms: {"terms": terms}, lambda terms: terms),
    "Range": _Form(lambda ends: {"low": ends[0], "high": ends[1]}, lambda low, high: (low, high)),
    "TerrainTask": _Form(_split_terrain, _build_terrain),
    "Task": _Form(_split_task, _build_task),
}
