"""The elitist search, on the CPU and on CUDA.

`run_searches` turns each `SearchJob` into a `SearchResult`, under one `SearchSettings` or
`RacedSettings`. An entry in `SEARCHES`, made with `on_cpu`, adds a kind of search to `coevo search`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
