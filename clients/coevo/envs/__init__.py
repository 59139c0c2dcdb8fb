"""Gymnasium environments, local or remote. Importing this package registers them.

`gymnasium.make` and `make_vec` give a `CoevoEnv` and a `CoevoVectorEnv`. `coevo.envs.sb3` has the adapter for
Stable-Baselines3. `CurriculumWrapper` and `VectorCurriculumWrapper` give your own environments a curriculum.
"""

import gymnasium

from coevo.envs.conversion import register_conversions
from coevo.envs.curricula import CurriculumWrapper, VectorCurriculumWrapper
from coevo.envs.single import CoevoEnv
from coevo.envs.vector import CoevoVectorEnv
from coevo.families.catalog import SIMULATED

__all__ = ["CoevoEnv", "CoevoVectorEnv", "CurriculumWrapper", "VectorCurriculumWrapper"]

register_conversions()

for _family in SIMULATED:
    gymnasium.register(
        f"coevo/{_family.title()}-v0",
        entry_point="coevo.envs.single:CoevoEnv",
        vector_entry_point="coevo.envs.vector:CoevoVectorEnv",
        kwargs={"family": _family},
    )
