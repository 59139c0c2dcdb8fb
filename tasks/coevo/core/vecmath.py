"""Elementary functions of float32 tiles, as polynomials fitted at Chebyshev nodes."""

import math

from coevo.core.jit import inlined
from coevo.core.tiles import Tile, as_bits, as_float, clip, floor, fma, maximum, sqrt, to_float

TAU = 2 * math.pi
_LOG2_E = 1 / math.log(2)
_ROUNDER = 1.5 * 2**23  # Adding it rounds to a whole number, which is left in the low bits.
_PI_HIGH = 3.1415927410125732  # The float32 nearest to pi.
_PI_LOW = math.pi - _PI_HIGH
_SQRT_HALF_BITS = 0x3F3504F3


@inlined
def wrap(angle: Tile) -> Tile:
    """The same angle in [0, 2 pi]."""
    return clip(fma(floor(angle * (1 / TAU)), -TAU, angle), 0.0, TAU)


@inlined
def sin_cos(angle: Tile) -> tuple[Tile, Tile]:
    """Sine and cosine of an angle of a few turns at most, within 3e-7."""
    rounded = fma(angle, 1 / math.pi, _ROUNDER)
    half_turns = rounded - _ROUNDER
    x = fma(half_turns, -_PI_LOW, fma(half_turns, -_PI_HIGH, angle))
    z = x * x
    sine = fma(fma(fma(fma(z, 2.63481054e-6, -1.98227592e-4), z, 8.33324231e-3), z, -0.16666666), z * x, x)
    cosine = fma(fma(fma(z, -2.62978877e-7, 2.47745977e-5), z, -1.38886519e-3), z, 4.16666594e-2)
    cosine = fma(fma(cosine, z, -0.5), z, 1.0)
    sign = as_bits(rounded) << 31
    return as_float(as_bits(sine) ^ sign), as_float(as_bits(cosine) ^ sign)


@inlined
def scaled_exp(x: Tile, factor: float) -> Tile:
    """exp(factor * x) for an exponent within +-87, with a relative error under 4e-7 near 0."""
    rounded = fma(x, factor * _LOG2_E, _ROUNDER)
    rest = fma(x, factor * _LOG2_E, _ROUNDER - rounded)
    power = fma(fma(fma(rest, 1.33908674e-3, 9.66637369e-3), rest, 5.5503571e-2), rest, 0.240223489)
    power = fma(fma(power, rest, 0.693147188), rest, 1.0)
    return as_float(as_bits(power) + (as_bits(rounded) << 23))


@inlined
def tanh(x: Tile) -> Tile:
    """Within 3e-7. NaN, from a network that overflowed, gives -1."""
    return 1.0 - 2.0 / (scaled_exp(clip(x, -10.0, 10.0), 2.0) + 1.0)


@inlined
def log(x: Tile) -> Tile:
    """Of a positive number."""
    moved = as_bits(x) + (0x3F800000 - _SQRT_HALF_BITS)
    z = as_float((moved & 0x7FFFFF) + _SQRT_HALF_BITS) - 1.0
    series = fma(fma(fma(z, 0.119310544, -0.186807514), z, 0.204917596), z, -0.249082892)
    series = fma(fma(fma(series, z, 0.333146738), z, -0.50001145), z, 1.00000096)
    return fma(series, z, (to_float(moved >> 23) - 127.0) * math.log(2))


@inlined
def _scramble(bits: Tile) -> Tile:
    # The constants are those of MurmurHash3's finaliser.
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6B
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35
    mixed: Tile = bits ^ (bits >> 16)
    return mixed


@inlined
def normal(counter: Tile, first_key: int, second_key: int) -> Tile:
    """A standard normal value for each uint32 counter and pair of keys, the same on every device."""
    radius_bits = _scramble(_scramble(counter + first_key) ^ second_key)
    angle_bits = _scramble(radius_bits + first_key)
    uniform = (to_float(radius_bits >> 8) + 1.0) * 2.0**-24
    sine, _ = sin_cos(to_float(angle_bits >> 8) * (TAU * 2.0**-24))
    return sqrt(maximum(log(uniform) * -2.0, 0.0)) * sine
