"""Carrying out a system's instructions on a tile of episodes, on the CPU and on CUDA."""

import math

from coevo.core.jit import shared
from coevo.core.tiles import Pointer, Rows, clip, floor, integer, maximum, minimum, shifted, sqrt, where_less
from coevo.core.vecmath import log, scaled_exp, sin_cos, tanh
from coevo.dynamics.systems import graph as g
from coevo.dynamics.systems.bytecode import INSTRUCTION

_LARGEST_EXPONENT = 87.0


@shared
def run(code: Pointer, x: Rows) -> None:
    count, code = integer(code, 0), shifted(code, 1)
    for _ in range(count):
        kind, target = integer(code, 0), integer(code, 1)
        a, b, c = shifted(x, integer(code, 2) * (kind != g.CONSTANT)), integer(code, 3), integer(code, 4)
        if kind == g.MULTIPLY:
            x[target] = a[0] * x[b]
        elif kind == g.CONSTANT:
            x[target] = code[2]
        elif kind == g.ADD:
            x[target] = a[0] + x[b]
        elif kind == g.SUBTRACT:
            x[target] = a[0] - x[b]
        elif kind == g.INPUT:
            x[target] = a[0]
        elif kind == g.DIVIDE:
            x[target] = a[0] / x[b]
        elif kind == g.MINIMUM:
            x[target] = minimum(a[0], x[b])
        elif kind == g.MAXIMUM:
            x[target] = maximum(a[0], x[b])
        elif kind == g.LESS:
            x[target] = where_less(a[0], x[b], 1.0, 0.0)
        elif kind == g.SELECT:
            x[target] = where_less(0.0, a[0], x[b], x[c])
        elif kind == g.WITHIN:
            # NaN passes no comparison, so the test is for being below a bound that is a little higher.
            x[target] = where_less(maximum(a[0], 0.0 - a[0]), x[b] * 1.0000002, x[c], 0.0)
        elif kind == g.ABS:
            x[target] = maximum(a[0], 0.0 - a[0])
        elif kind == g.FLOOR:
            x[target] = floor(a[0])
        elif kind == g.SQRT:
            x[target] = sqrt(a[0])
        elif kind == g.SIN:
            # Adding zero times the argument passes on what is not finite, which clipping would hide.
            x[target] = clip(sin_cos(a[0])[0], -1.0, 1.0) + a[0] * 0.0
        elif kind == g.COS:
            x[target] = clip(sin_cos(a[0])[1], -1.0, 1.0) + a[0] * 0.0
        elif kind == g.TANH:
            x[target] = tanh(a[0])
        elif kind == g.EXP:
            power = scaled_exp(clip(a[0], -_LARGEST_EXPONENT, _LARGEST_EXPONENT), 1.0)
            x[target] = where_less(a[0], _LARGEST_EXPONENT, power, math.inf)
        else:
            x[target] = where_less(0.0, a[0], log(a[0]), math.nan)
        code = shifted(code, INSTRUCTION)
