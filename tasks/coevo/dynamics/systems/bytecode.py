"""A system's graph as instructions on the rows of a tile, for `machine` to carry out."""

import numpy as np

from coevo.core.arrays import Floats
from coevo.core.errors import InvalidArgument
from coevo.dynamics.systems.graph import CONSTANT, INPUT, Graph

MAX_ROWS = 4096
# An instruction is its kind, its target row and three operands. An INPUT copies a row.
INSTRUCTION = 5


def assemble(graph: Graph, first_output: int) -> tuple[Floats, int]:
    """The number of instructions and then each, and the rows that they need.

    Input i is in row i, and the outputs go to the rows from `first_output` on. The rows after those are for
    what lies between, and each is used again once its value has been read for the last time.
    """
    operations, outputs = graph
    last_read = {each: place for place, operation in enumerate(operations) for each in operation.operands}
    last_read |= dict.fromkeys(outputs, len(operations))
    size = first_output + len(outputs)
    rows: list[int] = []
    free: list[int] = []
    code: list[list[int]] = []
    for place, (kind, operands, value) in enumerate(operations):
        if kind == INPUT:
            rows.append(int(value))
            continue
        spent = sorted({each for each in operands if last_read[each] == place})
        free += [rows[each] for each in spent if operations[each].kind != INPUT]
        rows.append(free.pop() if free else (size := size + 1) - 1)
        with np.errstate(over="ignore"):
            sources = (
                [int(np.float32(value).view(np.int32))] if kind == CONSTANT else [rows[at] for at in operands]
            )
        code.append([kind, rows[-1], *sources, *[0] * (3 - len(sources))])
    if size > MAX_ROWS:
        raise InvalidArgument(f"a step of this system holds more than {MAX_ROWS:,} values at once")
    code += [
        [INPUT, row, rows[each], 0, 0] for row, each in enumerate(outputs, first_output) if rows[each] != row
    ]
    return np.append(len(code), code).astype(np.int32).view(np.float32), size
