"""Random numbers inside kernels, from an episode's own seed and so the same on any thread."""

import numpy as np

from coevo.core.jit import inlined


@inlined
def draw(seed: int, number: int) -> int:
    """A seed's random number `number`, of 53 bits, by the mixer of SplitMix64."""
    stream = np.uint64(seed) * np.uint64(0xD1342543DE82EF95)
    bits = stream + np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, np.uint64(0xBF58476D1CE4E5B9)), (27, np.uint64(0x94D049BB133111EB))):
        bits = (bits ^ (bits >> np.uint64(shift))) * factor
    return int(np.int64(bits >> np.uint64(11)))


@inlined
def uniform(seed: int, number: int, low: float, high: float) -> float:
    return low + (high - low) * (draw(seed, number) * 2.0**-53)
