"""Regular grids over a task's state space."""

import math
from dataclasses import dataclass

import numpy as np

from coevo.core.arrays import Doubles, Floats


@dataclass(frozen=True)
class Grid:
    """`nodes` along each state variable. The first `cyclic` axes wrap; the others span [-1, 1]."""

    cyclic: int
    nodes: tuple[int, ...]

    @property
    def axes(self) -> list[Doubles]:
        return [
            np.linspace(0, math.tau, count, endpoint=False)
            if axis < self.cyclic
            else np.linspace(-1, 1, count)
            for axis, count in enumerate(self.nodes)
        ]

    @property
    def closed_nodes(self) -> tuple[int, ...]:
        """Kernels repeat a cyclic axis's first node at its end, so that they need not wrap an index."""
        return tuple(count + (axis < self.cyclic) for axis, count in enumerate(self.nodes))

    def close(self, table: Floats) -> Floats:
        """A table over `nodes` as one over `closed_nodes`."""
        return np.pad(table, [(0, int(axis < self.cyclic)) for axis in range(table.ndim)], mode="wrap")

    def states(self) -> Floats:
        """Every node's state, as an array of shape (*nodes, variables)."""
        return np.stack(np.meshgrid(*self.axes, indexing="ij"), axis=-1, dtype=np.float32)

    def words(self) -> Floats:
        """For each axis, what turns a value into a node index: a scale, an offset and the node count."""
        axes = [
            ((count - 1) / math.tau, 0, count)
            if axis < self.cyclic
            else ((count - 1) / 2, (count - 1) / 2, count)
            for axis, count in enumerate(self.closed_nodes)
        ]
        return np.array(axes, np.float32).ravel()
