from dataclasses import fields, is_dataclass
from datetime import UTC, datetime

import numpy as np
import pytest
from google.protobuf.descriptor_pool import Default
from hypothesis import given, settings
from hypothesis import strategies as st

from coevo.core.errors import InvalidArgument
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.task import INTEGRATORS, TREATMENTS, DynamicsTask
from coevo.records.content import content_id
from coevo.records.results import Run
from coevo.v1 import dynamics_pb2, runs_pb2, tasks_pb2, values_pb2
from coevo.wire.codec import RECORDS, decode, encode


def round_trip(kind, value):
    return decode(kind.FromString(encode(kind(), value).SerializeToString()))


@pytest.mark.parametrize("record", [*RECORDS, DynamicsTask], ids=lambda record: record.__name__)
def test_a_record_and_its_message_have_the_same_fields(record):
    names = {field.name for field in fields(record)} if is_dataclass(record) else set(record._fields)
    message = Default().FindMessageTypeByName(f"coevo.v1.{record.__name__}")
    assert names - ({"name"} if record is DynamicsTask else set()) == set(message.fields_by_name)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    st.builds(
        Distribution,
        st.builds(Shape, st.integers(0, 3), st.integers(1, 3), st.integers(1, 3)),
        treatment=st.sampled_from([*TREATMENTS, "polynomial"]),
        viability=st.booleans(),
        dt=st.floats(0.001, 1),
        integrator=st.sampled_from(INTEGRATORS),
    ),
    st.integers(0, 1000),
)
def test_distributions_and_tasks_cross_the_wire_unchanged(distribution, seed):
    task = distribution.sample(seed)
    assert round_trip(dynamics_pb2.Distribution, distribution) == distribution
    assert round_trip(tasks_pb2.Task, task).definition == task.definition


def test_fields_left_out_take_the_defaults():
    assert decode(dynamics_pb2.Distribution()) == Distribution()


def test_a_missing_required_field_is_named():
    with pytest.raises(InvalidArgument, match=r"DynamicsTask\.shape is required"):
        decode(tasks_pb2.Task(dynamics={}))


def test_a_task_whose_id_does_not_match_is_refused():
    message = encode(tasks_pb2.Task(), PENDULUM)
    message.dynamics.dt = 0.1
    with pytest.raises(InvalidArgument, match="content has changed"):
        decode(message)


def test_arrays_travel_as_bytes_and_arrive_fit_for_kernels():
    strided = np.arange(12, dtype=">f4").reshape(3, 4).T
    assert encode(values_pb2.FloatArray(), strided).data == strided.astype("<f4").tobytes()
    array = round_trip(values_pb2.FloatArray, strided)
    np.testing.assert_array_equal(array, strided)
    assert array.dtype == np.float32
    assert array.flags.carray


@pytest.mark.parametrize("shape", [[3], [-1], [-1, -2], [2**62, 4], [], [1] * 70 + [2]])
def test_a_shape_that_does_not_fit_the_bytes_is_refused(shape):
    with pytest.raises(InvalidArgument, match="no float32 array"):
        decode(values_pb2.FloatArray(shape=shape, data=bytes(8)))


def test_json_keeps_large_integers_and_takes_numpy_values():
    content = {"seed": 2**63 + 1, "sizes": np.array([1, 2]), "rate": np.float32(0.5)}
    assert round_trip(values_pb2.JsonObject, content) == {"seed": 2**63 + 1, "sizes": [1, 2], "rate": 0.5}


@pytest.mark.parametrize("text", ["", "[1]", '{"a":NaN}', '{"a":1e999}', "[" * 50_000, " " * 70_000], ids=len)
def test_anything_but_a_small_finite_json_object_is_refused(text):
    with pytest.raises(InvalidArgument, match="JSON"):
        decode(values_pb2.JsonObject(text=text))


def test_times_keep_their_microseconds():
    time = datetime(2030, 5, 6, 7, 8, 9, 123457, UTC)
    run = Run(name="a", kind="study", settings={}, create_time=time)
    assert round_trip(runs_pb2.Run, run).create_time == time


def test_content_ids_ignore_key_order_but_not_array_shape():
    assert content_id({"a": 1, "b": 2}) == content_id({"b": 2, "a": 1})
    assert content_id(np.zeros((2, 3))) != content_id(np.zeros((3, 2)))
