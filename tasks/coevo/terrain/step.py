"""Beginning an episode, and stepping a block of them. Batches, scoring and recording all run this."""

import math
from collections.abc import Sequence
from dataclasses import astuple

import numpy as np

from coevo.core.arrays import Doubles, Floats
from coevo.core.draws import draw, uniform
from coevo.core.errors import check_count
from coevo.core.jit import inlined, kernel
from coevo.core.seeds import MAX_SEED
from coevo.core.tiles import LANES, Pointer, Rows, address, aligned_zeros, clip, shifted
from coevo.terrain import bike, walker
from coevo.terrain import state as s
from coevo.terrain.course import RUN_OUT, START, Course
from coevo.terrain.generator import PARAMETERS, generate
from coevo.terrain.ground import cast, height, segment, span
from coevo.terrain.solver import WORK_ROWS
from coevo.terrain.state import DT, RAY_LANES, RAYS, Lane, lane_of, part
from coevo.terrain.task import CAUSES, MAX_STEPS, TerrainTask

# A task's row of settings. The seed is -1 where each episode has its own, and a profile has points.
_STEPS, _WEIGHTS = 0, 1
_POSE, _FRICTION, _MASS, _MOTOR, _SEED, _FIRST_POINT, _POINTS, _COURSE = range(10, 18)
_DISTANCE, _SPEED, _EFFORT, _POSTURE, _FALL, _ONE_WHEEL, _AIR_TIME, _FLIPS, _WHEELIES = range(
    s.WEIGHTS, s.ACTION
)
TIME, FINISHED, FELL, REVERSED, STUCK = range(len(CAUSES))
# A bike is stuck after so many steps in which it gains less than this much new ground.
_PATIENCE, _HEADWAY = 250, 0.5


def lay_out(tasks: Sequence[TerrainTask], time_limit: int = MAX_STEPS) -> tuple[Doubles, Floats]:
    """Each task's row of settings, and the points of all their profiles, moved to start at the origin."""
    settings, profiles, used = np.zeros((len(tasks), _COURSE + PARAMETERS)), [np.zeros((0, 2))], 0
    for row, task in zip(settings, tasks, strict=True):
        row[:_SEED] = min(task.steps, time_limit), *astuple(task.reward), *astuple(task.variation)
        if isinstance(task.course, Course):
            row[_SEED], row[_COURSE:] = (
                -1 if task.course.seed is None else task.course.seed,
                task.course.parameters,
            )
        else:
            row[_FIRST_POINT], row[_POINTS] = used, len(task.course.points)
            profiles.append(np.subtract(task.course.points, task.course.points[0]))
            used += len(task.course.points)
    return settings, np.concatenate(profiles, dtype=np.float32)


def ground_of(task: TerrainTask, seed: int = 0) -> Floats:
    """The (x, y) points, in metres, of the ground of the episode with this seed."""
    check_count("the seed", seed, 0, MAX_SEED)
    (settings, profiles), ground = lay_out([task]), np.zeros((task.course.most_points, 2), np.float32)
    return ground[: _ground_of(ground, settings, profiles, int(seed))]


@kernel
def _ground_of(ground: Floats, settings: Doubles, profiles: Floats, seed: int) -> int:
    return _lay(address(ground), address(settings), address(profiles), seed)


@inlined
def _lay(ground: Pointer, task: Pointer, profiles: Pointer, seed: int) -> int:
    points = int(task[_POINTS])
    if not points:
        return generate(
            shifted(task, _COURSE), 0, int(task[_SEED]) if task[_SEED] >= 0 else draw(seed, 2), ground
        )
    for word in range(2 * points):
        ground[word] = profiles[2 * int(task[_FIRST_POINT]) + word]
    return points


def workspace(body: str) -> tuple[Floats, Floats]:
    """One thread's working rows, and its rays."""
    module = bike if body == "bike" else walker
    angles, rays = np.array(module.RAY_ANGLES), aligned_zeros((3, RAY_LANES))
    rays[:2, :RAYS] = module.REACH * np.sin(angles), -module.REACH * np.cos(angles)
    return aligned_zeros((WORK_ROWS, LANES)), rays


@kernel
def begin(
    is_bike: bool, lane: Lane, ground: Pointer, task: Pointer, profiles: Pointer, seed: int, rays: Pointer
) -> None:
    """Lay an episode's ground, and set its body down. The seed's draws 0 and 1 are left to batches."""
    for row in range(s.STATE_ROWS):
        lane[row] = 0
    points = _lay(ground, task, profiles, seed)
    lane[s.RUNNING], lane[s.STEPS], lane[s.POINTS] = 1, task[_STEPS], points
    lane[s.FINISH] = ground[2 * points - 2] - RUN_OUT
    for weight in range(s.ACTION - s.WEIGHTS):
        lane[s.WEIGHTS + weight] = task[_WEIGHTS + weight]
    if is_bike:
        bike.begin(lane, ground, START, _footing(lane, ground, 1.2), draw(seed, 3), task[_POSE], task[_MASS])
    else:
        walker.begin(
            lane, ground, START, _footing(lane, ground, 0.2), draw(seed, 3), task[_POSE], task[_MASS]
        )
    lane[s.FRICTION] *= 1 + uniform(seed, 4, -task[_FRICTION], task[_FRICTION])
    lane[s.STRENGTH] = 1 + uniform(seed, 5, -task[_MOTOR], task[_MOTOR])
    lane[s.LAST_X], lane[s.LAST_TILT] = _observe(is_bike, lane, ground, rays), abs(lane[s.OBSERVATION])
    lane[s.FURTHEST] = lane[s.MILESTONE] = START


@kernel
def step(is_bike: bool, block: Rows, grounds: Pointer, stride: int, work: Rows, rays: Pointer) -> None:
    """Act on the action rows, and give each running lane its observations, reward and, at its end, cause."""
    for action in range(s.ACTION, s.OBSERVATION):
        block[action] = clip(block[action], -1.0, 1.0)
    if is_bike:
        bike.move(block, work)
    else:
        walker.move(block, work)
    for index in range(LANES):
        lane, ground = lane_of(block, index), shifted(grounds, index * stride)
        if lane[s.RUNNING]:
            fell = bike.land(lane, ground) if is_bike else walker.land(lane, ground)
            _judge(is_bike, lane, _observe(is_bike, lane, ground, rays), fell)


@inlined
def progress(lane: Lane) -> float:
    """The share of the distance to the finish that was reached."""
    return float(min(max((lane[s.FURTHEST] - np.float32(START)) / (lane[s.FINISH] - START), 0.0), 1.0))


@inlined
def _footing(lane: Lane, ground: Pointer, reach: float) -> float:
    """The highest ground within reach of the start."""
    top = max(height(lane, ground, START - reach), height(lane, ground, START + reach))
    first, stop = span(lane, ground, START - reach, START + reach)
    for index in range(first + 1, stop):
        top = max(top, segment(ground, index, 0.0, 0.0)[1])
    return top


@kernel
def _observe(is_bike: bool, lane: Lane, ground: Pointer, rays: Pointer) -> float:
    """Fill the observation rows, and give the body's place along the course."""
    if is_bike:
        bike.sense(lane)
        (x, y), reach, first = bike.eye(lane), bike.REACH, bike.FIRST_RAY
    else:
        walker.sense(lane)
        (x, y), reach, first = walker.eye(lane), walker.REACH, walker.FIRST_RAY
    lane[s.CURSOR] = span(lane, ground, x, x)[0]
    cast(lane, ground, x, y, reach, rays)
    for ray in range(RAYS):
        lane[s.OBSERVATION + first + ray] = rays[2 * RAY_LANES + ray]
    return x


@inlined
def _judge(is_bike: bool, lane: Lane, x: float, fell: bool) -> None:
    x = float(np.float32(x))
    advance, gained, tilt = x - lane[s.LAST_X], max(x - lane[s.FURTHEST], 0.0), abs(lane[s.OBSERVATION])
    reward = lane[_DISTANCE] * advance - lane[_POSTURE] * (tilt - lane[s.LAST_TILT])
    # Speed and tricks count on new ground only, so that rocking to and fro earns nothing.
    reward += lane[_SPEED] * gained * advance / (DT * (lane[s.FINISH] - START))
    for action in range(s.ACTION, s.OBSERVATION):
        reward -= lane[_EFFORT] * abs(lane[action])
    lane[s.LAST_X], lane[s.LAST_TILT], lane[s.FURTHEST] = x, tilt, max(x, lane[s.FURTHEST])
    lane[s.LENGTH] += 1
    lane[s.IDLE] += 1
    if x > lane[s.MILESTONE] + _HEADWAY:
        lane[s.MILESTONE], lane[s.IDLE] = x, 0
    if is_bike:
        reward += _tricks(lane, gained)
    cause = TIME
    if fell or x < 0:
        cause = FELL if fell else REVERSED
    elif x > lane[s.FINISH]:
        cause = FINISHED
    elif is_bike and lane[s.IDLE] >= _PATIENCE:
        cause = STUCK
    lane[s.REWARD], lane[s.CAUSE] = -lane[_FALL] if cause > FINISHED else reward, cause
    lane[s.RUNNING] = cause == TIME and lane[s.LENGTH] < lane[s.STEPS]


@inlined
def _tricks(lane: Lane, gained: float) -> float:
    rear, front, angle = (
        part(lane, 1)[s.CONTACT_COUNT],
        part(lane, 2)[s.CONTACT_COUNT],
        part(lane, 0)[s.ANGLE],
    )
    if not rear and not front:
        return float(lane[_AIR_TIME] * DT)
    # Three quarters of a turn in the air is a flip: ramps and landings supply the rest.
    flips, lane[s.TAKEOFF] = int(abs(angle - lane[s.TAKEOFF]) * (1 / math.tau) + 0.25), angle
    one_wheel, wheelie = not (rear and front), not front
    return float(lane[_FLIPS] * flips + gained * (lane[_ONE_WHEEL] * one_wheel + lane[_WHEELIES] * wheelie))
