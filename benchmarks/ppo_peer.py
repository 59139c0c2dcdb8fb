"""Other PPOs, with the settings that coevo's is given: Stable-Baselines3's on a walker, and rejax's."""

import math

import gymnasium
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize


class Peer:
    """On Gymnasium's walker, unless it is given other `walkers`."""

    def __init__(self, settings, slots, seed, walkers=None):
        def floored(env):
            return gymnasium.wrappers.TransformReward(env, lambda reward: max(reward, settings.reward_floor))

        # The monitor lies inside the floor, so it reports true returns.
        walkers = walkers or make_vec_env("BipedalWalker-v3", slots, seed, wrapper_class=floored)
        self.normaliser = VecNormalize(walkers, gamma=settings.discount)
        self.model = PPO(
            "MlpPolicy",
            self.normaliser,
            learning_rate=settings.learning_rate,
            n_steps=settings.rollout // slots,
            batch_size=settings.minibatch,
            n_epochs=settings.epochs,
            gamma=settings.discount,
            gae_lambda=settings.gae_lambda,
            clip_range=settings.clip,
            ent_coef=settings.entropy_weight,
            vf_coef=settings.value_weight,
            max_grad_norm=settings.max_gradient,
            policy_kwargs={
                "net_arch": list(settings.hidden),
                "activation_fn": torch.nn.ReLU,
                "log_std_init": math.log(settings.noise),
            },
            seed=seed,
            device="cpu",
        )

    def train(self, steps):
        """Go on for some steps, and give the returns of the last 100 episodes."""
        self.model.learn(steps, reset_num_timesteps=False)
        return [episode["r"] for episode in self.model.ep_info_buffer]

    def act(self, observations):
        return self.model.predict(self.normaliser.normalize_obs(observations), deterministic=True)[0]


def compiled_rejax(settings, slots):
    """A callable that trains for one rollout on gymnax's pendulum, all in one compiled function."""
    import jax
    import rejax

    algorithm = rejax.PPO.create(
        env="Pendulum-v1",
        agent_kwargs={"activation": "relu", "hidden_layer_sizes": settings.hidden},
        num_envs=slots,
        num_steps=settings.rollout // slots,
        num_epochs=settings.epochs,
        num_minibatches=settings.rollout // settings.minibatch,
        learning_rate=settings.learning_rate,
        max_grad_norm=settings.max_gradient,
        normalize_observations=True,
        normalize_rewards=True,
    )
    iteration, state = jax.jit(algorithm.train_iteration), algorithm.init_state(jax.random.PRNGKey(0))

    def train():
        nonlocal state
        state = jax.block_until_ready(iteration(state))

    return train
