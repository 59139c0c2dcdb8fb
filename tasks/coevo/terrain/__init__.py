"""Terrain tasks: a bike and a walker on generated ground, and the kernels that run them.

A `TerrainTask` is a body on a `Course`, which is a recipe for ground, or on a `Profile`, which is the ground
itself. A `TerrainDistribution` samples tasks by difficulty.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
