"""A batch of episodes that a learner steps, by the same step as scoring and so to the same bits."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from coevo.core import pool
from coevo.core.arrays import Doubles, Floats
from coevo.core.draws import draw
from coevo.core.episodes import (
    AUTORESETS,
    MAX_SLOTS,
    MAX_TASKS,
    Bools,
    EndedEpisodes,
    Longs,
    checked_actions,
    checked_reset,
    checked_time_limit,
    with_own_arrays,
)
from coevo.core.errors import InvalidArgument, check_choice, check_count
from coevo.core.jit import kernel
from coevo.core.seeds import MAX_SEED
from coevo.core.tiles import LANES, address, aligned_zeros, claim, rows, shifted
from coevo.terrain import state as s
from coevo.terrain.scene import OUTLINES, Scene, scene_of
from coevo.terrain.state import lane_of
from coevo.terrain.step import TIME, begin, lay_out, progress, step, workspace
from coevo.terrain.task import TerrainTask

MAX_GROUND_BYTES = 2**30
# Fewer slots than this are done before another thread could wake.
_SLOTS_PER_THREAD = {"bike": 512, "walker": 128}
_SHARE_WORDS = 16  # Enough that no two threads' counters lie in one cache line.

# A slot's row. A task is its place among the batch's tasks, and _PIN is -1 where each episode draws its own.
_TASK, _PIN, _SEED, _DUE, _ENDED_TASK, _ENDED_SEED, _ENDED_LENGTH, _ENDED_CAUSE = range(8)
_RETURN, _ENDED_RETURN, _ENDED_PROGRESS = range(3)
# Why a slot is due to begin: with the seed that follows its last, or with the one that it was given.
_FOLLOWING, _GIVEN = 1, 2
_DISABLED, _SAME_STEP, _NEXT_STEP, _BEGIN_ONLY = range(4)


class TerrainBatch:
    """A `Batch` of tasks with one body. `load` gives each id's task, and slot i begins with `seed + i`."""

    action_range: Floats | None = None

    def __init__(
        self,
        load: Callable[[Sequence[str]], list[TerrainTask]],
        task_ids: Sequence[str],
        slots: int,
        autoreset: str = "disabled",
        seed: int = 0,
        max_episode_steps: int | None = None,
    ) -> None:
        check_choice("autoreset", autoreset, AUTORESETS)
        check_count("the seed", seed, 0, MAX_SEED)
        check_count("the number of slots", slots, 1, MAX_SLOTS)
        check_count("the number of tasks", len(task_ids), 1, MAX_TASKS)
        self._time_limit = checked_time_limit(max_episode_steps)
        first = load(task_ids[:1])[0]
        self.action_size, self._body = first.actions, first.body
        self.observations, self._finals = np.zeros((2, slots, first.observations), np.float32)
        self.rewards: Floats = np.zeros(slots, np.float32)
        self.terminated, self.truncated, self._ended = self._flags = np.zeros((3, slots), np.bool_)
        self._load, self.mode = load, AUTORESETS.index(autoreset)
        self._blocks = _empty_blocks(slots)
        self._grounds = np.zeros((slots, 0), np.float32)
        self._slots, self._sums = np.zeros((slots, 8), np.int64), np.zeros((slots, 3))
        self._slots[:, _PIN] = -1
        self._workspaces: list[tuple[Floats, Floats]] = []
        self._tasks: list[TerrainTask] = []
        self._places: dict[str, int] = {}
        self._drawn = np.zeros(0, np.int64)
        self.use_tasks(task_ids)
        self.reset(seeds=(np.arange(slots) + seed) & MAX_SEED)

    def __getstate__(self) -> dict[str, Any]:
        # By slot, because the CPU that loads this may have another number of lanes.
        by_slot = np.concatenate(self._blocks.transpose(0, 2, 1))[: len(self.rewards)]
        return vars(self) | {"_blocks": by_slot, "_workspaces": []}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(with_own_arrays(state))
        self.terminated, self.truncated, self._ended = self._flags
        self._hold(self._tasks)
        self._blocks = _empty_blocks(len(self.rewards))
        blocks, lanes = np.divmod(np.arange(len(self.rewards)), LANES)
        self._blocks[blocks, :, lanes] = state["_blocks"]

    def step(self, actions: ArrayLike) -> EndedEpisodes | None:
        if not self._run(self.mode, checked_actions(actions, len(self.rewards), self.action_size)):
            return None
        slots = np.flatnonzero(self._ended)
        tasks, seeds, lengths, causes = self._slots[slots, _ENDED_TASK:].T
        returns, shares = self._sums[slots, _ENDED_RETURN:].T
        return EndedEpisodes(
            slots.astype(np.int32),
            [self._tasks[task].id for task in tasks.tolist()],
            seeds.copy(),
            lengths.astype(np.int32),
            returns.copy(),
            self._finals[slots],
            shares.copy(),
            causes.astype(np.int32),
        )

    def reset(
        self,
        slots: ArrayLike | None = None,
        seeds: ArrayLike | None = None,
        task_ids: Sequence[str] = (),
        states: ArrayLike | None = None,
        cut: bool = False,
    ) -> EndedEpisodes | None:
        if states is not None:
            raise InvalidArgument(
                f"a {self._body} starts from its episode's seed, and cannot be given a state"
            )
        chosen, given = checked_reset(len(self.rewards), slots, seeds, tasks=task_ids or None)
        ended = self._so_far(np.sort(chosen)) if cut else None
        self._slots[chosen, _PIN] = self._admit(task_ids) if task_ids else -1
        self._slots[chosen, _DUE] = _FOLLOWING if seeds is None else _GIVEN
        if given is not None:
            self._slots[chosen, _SEED] = given
        self._run(_BEGIN_ONLY, self._finals)
        return ended

    def use_tasks(self, task_ids: Sequence[str]) -> None:
        check_count("the number of tasks", len(task_ids), 1, MAX_TASKS)
        self._drawn = self._admit(task_ids)

    def close(self) -> None:
        """There is only memory to release."""

    def poses(self) -> Floats:
        """Each part's x, y and angle, as (slots, parts, 3)."""
        lanes = self._blocks[:, s.PARTS :].reshape(len(self._blocks), -1, s.PART_ROWS, LANES)
        poses = lanes[:, : len(OUTLINES[self._body]), : s.VX].transpose(0, 3, 1, 2)
        return np.concatenate(poses)[: len(self.rewards)]

    def scene(self, slot: int) -> Scene:
        """What a slot looks like now."""
        check_count("the slot", slot, 0, len(self.rewards) - 1)
        return scene_of(self._body, self._grounds[slot].copy(), self._blocks[slot // LANES, :, slot % LANES])

    def _so_far(self, slots: Longs) -> EndedEpisodes | None:
        """The running episodes of these slots that have taken a step, as if their time ran out now."""
        lanes = self._blocks[slots // LANES, :, slots % LANES].astype(np.float64)
        begun = (lanes[:, s.RUNNING] > 0) & (lanes[:, s.LENGTH] > 0)
        if not begun.any():
            return None
        slots, lanes = slots[begun], lanes[begun]
        return EndedEpisodes(
            slots.astype(np.int32),
            [self._tasks[task].id for task in self._slots[slots, _TASK].tolist()],
            self._slots[slots, _SEED],
            lanes[:, s.LENGTH].astype(np.int32),
            self._sums[slots, _RETURN],
            self.observations[slots],
            np.array([progress(lane) for lane in lanes]),
            np.full(len(slots), TIME, np.int32),
        )

    def _admit(self, task_ids: Sequence[str]) -> Longs:
        """Each task's place. When new ones come, those that no slot runs or can draw are dropped."""
        if missing := [id for id in dict.fromkeys(task_ids) if id not in self._places]:
            check_count("the number of new tasks", len(missing), 1, MAX_TASKS)
            asked = [self._places[id] for id in task_ids if id in self._places]
            held = np.unique([*self._slots[:, _TASK].tolist(), *self._drawn.tolist(), *asked])
            held = held[held < len(self._tasks)]
            self._hold([*(self._tasks[place] for place in held), *self._load(missing)])
            old = self._slots[:, [_TASK, _PIN]]
            self._slots[:, [_TASK, _PIN]] = np.where(old < 0, old, np.searchsorted(held, old))
            self._drawn = np.searchsorted(held, self._drawn)
            renumbered = {id: int(np.searchsorted(held, at)) for id, at in self._places.items() if at in held}
            self._places = renumbered | {id: len(held) + at for at, id in enumerate(missing)}
        return np.array([self._places[id] for id in task_ids], np.int64)

    def _hold(self, tasks: list[TerrainTask]) -> None:
        for task in tasks:
            if task.body != self._body:
                raise InvalidArgument(
                    f"this batch runs the {self._body}, but {task.id} is a {task.body} task"
                )
        sizes = [2 * task.course.most_points for task in tasks]
        if 4 * max(len(self.rewards) * max(sizes), sum(sizes)) > MAX_GROUND_BYTES:
            raise InvalidArgument(
                "the ground of this batch would pass 1 GiB; use fewer slots or shorter courses"
            )
        if max(sizes) > self._grounds.shape[1]:
            self._grounds = np.pad(self._grounds, ((0, 0), (0, max(sizes) - self._grounds.shape[1])))
        self._tasks, self._tables = tasks, lay_out(tasks, self._time_limit)

    def _run(self, mode: int, actions: Floats) -> int:
        workers = max(1, min(pool.threads(), len(self.rewards) // _SLOTS_PER_THREAD[self._body]))
        if workers != len(self._workspaces):
            self._workspaces = [workspace(self._body) for _ in range(workers)]
            # A thread keeps to the same blocks from step to step, so that they stay in its cache.
            edges = np.arange(workers + 1) * len(self._blocks) // workers
            self._shares = np.zeros((workers, _SHARE_WORDS), np.int64)
            self._shares[:, 0], self._shares[:, 1] = edges[:-1], edges[1:]
        inputs = (self._body == "bike", mode, *self._tables, self._drawn, actions, self._shares.copy())
        memory = (self._blocks, self._grounds, self._slots, self._sums)
        outputs = (self.observations, self._finals, self.rewards, self._flags)

        def work(worker: int) -> int:
            return _advance(*inputs, worker, *memory, *outputs, *self._workspaces[worker])

        return work(0) if workers == 1 else sum(pool.parallel_map(work, range(workers)))


def _empty_blocks(slots: int) -> Floats:
    return aligned_zeros((-(-slots // LANES), s.STATE_ROWS, LANES))


@kernel
def _advance(
    is_bike: bool,
    mode: int,
    settings: Doubles,
    profiles: Floats,
    drawn: Longs,
    actions: Floats,
    shares: Longs,
    worker: int,
    blocks: Floats,
    grounds: Floats,
    slots: Longs,
    sums: Doubles,
    observations: Floats,
    finals: Floats,
    rewards: Floats,
    flags: Bools,
    work: Floats,
    rays: Floats,
) -> int:
    """Step blocks and begin their due slots. Gives how many episodes ended.

    A share is the next block and the end of a thread's range. A thread that is done helps others.
    """
    count, done, stride = 0, 0, grounds.shape[1]
    while done < len(shares):
        share = shares[(worker + done) % len(shares)]
        index = claim(share)
        if index >= share[1]:
            done += 1
            continue
        block, first = shifted(rows(blocks, LANES, 1), index * s.STATE_ROWS), index * LANES
        lanes, running = min(LANES, len(rewards) - first), 0
        for place in range(lanes if mode != _BEGIN_ONLY else 0):
            lane = lane_of(block, place)
            running |= int(lane[s.RUNNING]) << place
            for action in range(actions.shape[1]):
                lane[s.ACTION + action] = actions[first + place, action]
        if running:
            ground = shifted(address(grounds), first * stride)
            step(is_bike, block, ground, stride, rows(work, LANES, 1), address(rays))
        for place in range(lanes):
            lane, slot, stepped = lane_of(block, place), first + place, running >> place & 1
            ended = flags[2, slot] = stepped and not lane[s.RUNNING]
            due = slots[slot, _DUE] or (ended if mode == _SAME_STEP else mode == _NEXT_STEP and not stepped)
            if stepped or due:
                flags[0, slot] = ended and lane[s.CAUSE] != TIME
                flags[1, slot] = ended and lane[s.CAUSE] == TIME
            if due or mode != _BEGIN_ONLY:
                rewards[slot] = lane[s.REWARD] if stepped else 0.0
                sums[slot, _RETURN] += rewards[slot]
            if ended:
                count += 1
                slots[slot, _ENDED_TASK], slots[slot, _ENDED_SEED] = slots[slot, _TASK], slots[slot, _SEED]
                slots[slot, _ENDED_LENGTH], slots[slot, _ENDED_CAUSE] = lane[s.LENGTH], lane[s.CAUSE]
                sums[slot, _ENDED_RETURN], sums[slot, _ENDED_PROGRESS] = sums[slot, _RETURN], progress(lane)
                for row in range(finals.shape[1]):
                    finals[slot, row] = lane[s.OBSERVATION + row]
            if due:
                seed = slots[slot, _SEED] if slots[slot, _DUE] == _GIVEN else draw(slots[slot, _SEED], 0)
                task = slots[slot, _PIN] if slots[slot, _PIN] >= 0 else drawn[draw(seed, 1) % len(drawn)]
                slots[slot, _TASK], slots[slot, _SEED], slots[slot, _DUE], sums[slot, _RETURN] = (
                    task,
                    seed,
                    0,
                    0,
                )
                ground, own = shifted(address(grounds), slot * stride), address(settings[task])
                begin(is_bike, lane, ground, own, address(profiles), seed, address(rays))
            if stepped or due:
                for row in range(observations.shape[1]):
                    observations[slot, row] = lane[s.OBSERVATION + row]
    return count
