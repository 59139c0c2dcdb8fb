"""Dynamics tasks: polynomial equations of motion, their rewards, and the kernels that run them.

A `DynamicsTask` has a `Shape`, rates and a `Reward`. A `Distribution` samples tasks, and `parse_task` and
`format_task` read and write their files.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
