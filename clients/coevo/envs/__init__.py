"""Gymnasium environments, local or remote. Importing this package registers them."""

import gymnasium

from coevo.envs.conversion import register_conversions
from coevo.families.catalog import FAMILIES

register_conversions()

for _family in FAMILIES:
    gymnasium.register(
        f"coevo/{_family.title()}-v0",
        entry_point="coevo.envs.single:CoevoEnv",
        vector_entry_point="coevo.envs.vector:CoevoVectorEnv",
        kwargs={"family": _family},
    )
