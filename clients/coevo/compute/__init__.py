"""Where work runs, apart from this process's threads.

`open_cluster` and `open_processes` each give a standard `Executor`: of Dask's workers, or of local processes.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
