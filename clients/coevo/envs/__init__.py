"""Gymnasium environments, local or remote. Importing this package registers them."""

import gymnasium

gymnasium.register(
    "coevo/Dynamics-v0",
    entry_point="coevo.envs.single:CoevoEnv",
    vector_entry_point="coevo.envs.vector:CoevoVectorEnv",
)
