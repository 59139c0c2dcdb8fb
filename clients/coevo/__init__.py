"""coevo generates control tasks, and co-evolves them with learners.

`curriculum` teaches in your own environment. `search` trains policies on one task, and `evolve` breeds tasks.
`load_task` reads a task, `array_step` makes a pure function of it, and a `Population` holds policies. `serve`
runs a server, and `connect` gives a client of one.

Example:
    >>> import coevo
    >>> coevo.search("pendulum", runs=2, generations=10).final_score > 0
    True
"""

import pkgutil

import lazy_loader

__version__ = "0.3.0.dev0"

# The package is spread over five source roots. import-linter follows it only if it claims no one location.
__path__ = pkgutil.extend_path(__path__, __name__)
__spec__.has_location = False
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
