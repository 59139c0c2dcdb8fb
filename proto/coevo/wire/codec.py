"""Domain values to and from messages, field by field under the same names.

A new record needs a message and an entry in `RECORDS`. Decoding calls its constructor, and so checks.
A value that a call takes or gives also needs a `Codec`, which tells the type checker its message.
"""

import math
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError, Message
from numpy.typing import ArrayLike

from coevo.core.episodes import EndedEpisodes
from coevo.core.errors import InvalidArgument, check_count, quote
from coevo.core.policy import Population
from coevo.core.scale import Baselines, Scale
from coevo.dynamics.advice import Advice
from coevo.dynamics.polynomial import Shape, Term
from coevo.dynamics.resolved import ResolvedReward
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.systems.system import ActionVariable, Definition, StateVariable, System, SystemParameter
from coevo.dynamics.task import DynamicsTask, HitmapSettings, Reward
from coevo.families.base import PopulationScores, Task
from coevo.families.catalog import family_of
from coevo.parameters.task import ParameterTask
from coevo.records import reports, results, sharing
from coevo.records.changes import Change
from coevo.records.content import JsonObject, dump_json, load_json
from coevo.records.trials import TrialLog
from coevo.terrain.course import Course, Profile
from coevo.terrain.sampling import TerrainDistribution
from coevo.terrain.task import RewardWeights, TerrainTask, Variation
from coevo.v1 import (
    assignments_pb2,
    dynamics_pb2,
    episodes_pb2,
    history_pb2,
    housekeeping_pb2,
    identities_pb2,
    replays_pb2,
    runs_pb2,
    scores_pb2,
    tasks_pb2,
    terrain_pb2,
    trials_pb2,
    values_pb2,
)

MAX_AXES = 64
# Far above any list that is accepted later, but refused before the time to decode it is spent.
MAX_REPEATED = 100_000

RECORDS: tuple[type, ...] = (
    *(Shape, Term, HitmapSettings, Reward, Distribution, ResolvedReward, Scale, Baselines, Population),
    *(reports.AssessmentReport, reports.MemberReport, reports.RoundReport, PopulationScores),
    *(results.TaskRecord, results.Evaluation, results.Assessment, results.Run, results.Round, results.Member),
    *(EndedEpisodes, results.EpisodeLog, reports.Offer, results.Assignment),
    *(Change, results.Descent, results.Standing, results.Replay, TrialLog, Advice),
    *(sharing.Identity, sharing.Presence, sharing.Removal),
    *(System, StateVariable, ActionVariable, SystemParameter, Definition),
    *(Course, Profile, RewardWeights, Variation, TerrainDistribution),
)

_UNFIT = (TypeError, ValueError, AttributeError, OverflowError)
_EPOCH = datetime.fromtimestamp(0, UTC)


class _Form(NamedTuple):
    """How one kind of message is made from a value, and a value from that message's fields."""

    split: Callable[[Any], Mapping[str, Any]]
    build: Callable[..., Any]


class _Field(NamedTuple):
    """What a field's descriptor says, which is slow to ask each time."""

    name: str
    nested: bool
    repeated: bool
    may_lack: bool
    optional: bool


@cache
def _layout(kind: Any) -> tuple[_Form | None, tuple[_Field, ...]]:
    # An optional field sits in a oneof of its own.
    fields = (
        _Field(
            each.name,
            bool(each.message_type),
            each.is_repeated,
            each.has_presence,
            bool(each.containing_oneof),
        )
        for each in kind.fields
    )
    return _FORMS.get(kind.name), tuple(fields)


class Codec[Wire: Message, Value]:
    """`encode` and `decode` for one kind of message, with types."""

    def __init__(self, message: type[Wire], kind: type[Value]) -> None:
        self._message, self.kind = message, kind

    def encode(self, value: Value) -> Wire:
        return encode(self._message(), value)

    def decode(self, message: Wire) -> Value:
        value: Value = decode(message)
        return value


def build[**Fields, Wire: Message](
    kind: Callable[Fields, Wire], /, *_: Fields.args, **fields: Fields.kwargs
) -> Wire:
    """The message `kind(**fields)`. A value that it cannot carry is refused by its field's name."""
    return encode(kind(), fields)  # type: ignore[call-arg]


def build_array[Wire: Message](kind: type[Wire], name: str, values: ArrayLike | None) -> Wire | None:
    """An array's message, for the optional field `name`."""
    try:
        return None if values is None else encode(kind(), values)
    except _UNFIT as error:
        raise _unfit(name, values, error) from None


def encode[Wire: Message](message: Wire, value: Any) -> Wire:
    """Fill an empty message from a domain value, from a mapping of its fields, or from another message."""
    if isinstance(value, type(message)):
        message.CopyFrom(value)
        return message
    form, fields = _layout(message.DESCRIPTOR)
    values = form.split(value) if form else value
    for name, nested, repeated, _, _ in fields:
        if (content := values.get(name)) is None:
            continue
        try:
            if not repeated:
                if nested:
                    encode(getattr(message, name), content).SetInParent()
                else:
                    setattr(message, name, content)
            elif isinstance(content, str):
                raise TypeError("a list is needed")
            elif nested:
                add = getattr(message, name).add
                for each in content:
                    encode(add(), each)
            else:
                getattr(message, name).extend(content)
        except InvalidArgument:
            raise
        except _UNFIT as error:
            raise _unfit(name, content, error) from None
    return message


def decode(message: Message) -> Any:
    """A message's domain value, or else a dict of its fields. Absent fields take their defaults."""
    values = checked_fields(message, decode)
    form, _ = _layout(message.DESCRIPTOR)
    return form.build(**values) if form else values


def parse_request[Wire: Message](parse: Callable[[bytes], Wire], data: bytes, name: str) -> Wire:
    try:
        return parse(data)
    except DecodeError:
        raise InvalidArgument(f"the request is not a valid {name}Request") from None


def checked_fields(message: Message, read: Callable[[Message], Any] = lambda part: part) -> dict[str, Any]:
    """The fields that are there, with `read` of each that is a message. None that is required may lack."""
    values = {}
    for name, nested, repeated, may_lack, optional in _layout(message.DESCRIPTOR)[1]:
        if may_lack and not message.HasField(name):
            if not optional:
                raise InvalidArgument(f"{message.DESCRIPTOR.name}.{name} is required")
            continue
        content = getattr(message, name)
        if repeated:
            if len(content) > MAX_REPEATED:
                check_count(f"the number of {name}", len(content), 0, MAX_REPEATED)
            # A slice is one call, where iterating is one for each item.
            values[name] = tuple(map(read, content[:]) if nested else content[:])
        else:
            values[name] = read(content) if nested else content
    return values


def _unfit(name: str, content: object, error: Exception) -> InvalidArgument:
    return InvalidArgument(f"{name} cannot be {quote(content)}: {error}")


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


def _build_dynamics(**fields: Any) -> DynamicsTask:
    if system := fields.get("system"):
        return DynamicsTask(**{"shape": system.shape, "reward": Reward("polynomial")} | fields)
    if "shape" not in fields:
        raise InvalidArgument("DynamicsTask.shape is required")
    return DynamicsTask(**fields)


_GENOMES: dict[str, Callable[..., Task]] = {
    "dynamics": _build_dynamics,
    "terrain": TerrainTask,
    "parameters": ParameterTask,
}


def _split_task(task: Task) -> Mapping[str, Any]:
    return {"id": task.id, "name": task.name, family_of(task).genome: vars(task)}


def _build_task(id: str, name: str, **genomes: dict[str, Any]) -> Task:
    if not genomes:
        raise InvalidArgument("a task needs a genome, in its field `dynamics`, `terrain` or `parameters`")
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

ADVICE = Codec(tasks_pb2.Advice, Advice)
ASSESSMENT = Codec(scores_pb2.Assessment, results.Assessment)
ASSESSMENT_REPORT = Codec(scores_pb2.AssessmentReport, reports.AssessmentReport)
ASSIGNMENT = Codec(assignments_pb2.Assignment, results.Assignment)
BASELINES = Codec(tasks_pb2.Baselines, Baselines)
DESCENT = Codec(history_pb2.Descent, results.Descent)
DISTRIBUTION = Codec(dynamics_pb2.Distribution, Distribution)
ENDED = Codec(episodes_pb2.EndedEpisodes, EndedEpisodes)
EPISODE_LOG = Codec(episodes_pb2.EpisodeLog, results.EpisodeLog)
EVALUATION = Codec(scores_pb2.Evaluation, results.Evaluation)
IDENTITY = Codec(identities_pb2.Identity, sharing.Identity)
JSON = Codec(values_pb2.JsonObject, JsonObject)
MEMBER = Codec(runs_pb2.Member, results.Member)
OFFER = Codec(assignments_pb2.Offer, reports.Offer)
POPULATION = Codec(values_pb2.Population, Population)
PRESENCE = Codec(identities_pb2.Presence, sharing.Presence)
REMOVAL = Codec(housekeeping_pb2.Removal, sharing.Removal)
REPLAY = Codec(replays_pb2.Replay, results.Replay)
REWARD = Codec(dynamics_pb2.ResolvedReward, ResolvedReward)
ROUND = Codec(runs_pb2.Round, results.Round)
ROUND_REPORT = Codec(runs_pb2.RoundReport, reports.RoundReport)
RUN = Codec(runs_pb2.Run, results.Run)
SCORES = Codec(scores_pb2.PopulationScores, PopulationScores)
STANDING = Codec(history_pb2.Standing, results.Standing)
TASK: Codec[tasks_pb2.Task, Task] = Codec(tasks_pb2.Task, Task)  # type: ignore[arg-type]
TASK_RECORD = Codec(history_pb2.TaskRecord, results.TaskRecord)
TERRAIN_DISTRIBUTION = Codec(terrain_pb2.TerrainDistribution, TerrainDistribution)
TRIAL_LOG = Codec(trials_pb2.TrialLog, TrialLog)
