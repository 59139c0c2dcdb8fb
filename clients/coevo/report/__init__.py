"""Pictures and pages of what is stored.

`report_html` gives a run as one self-contained page, which `pages` builds from `figures`. `save_figure`
writes a figure to a file, and `save_events` writes a run's figures for TensorBoard.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
