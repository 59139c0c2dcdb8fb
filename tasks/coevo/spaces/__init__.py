"""Spaces say what a teacher may choose.

A `Space` samples, mutates and decodes genes. A `Box` also has coordinates, and a `Mating` space also has
crossover and a distance. `EquationSpace` holds dynamics tasks, `CourseSpace` holds courses by their sizes,
and `NetworkSpace` holds them as the networks that NEAT evolves. `ParameterSpace` holds the settings of an
environment of your own.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
