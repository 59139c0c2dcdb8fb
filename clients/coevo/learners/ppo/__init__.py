"""Proximal policy optimisation.

`Ppo` trains on any batch of episodes, under `PpoSettings`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
