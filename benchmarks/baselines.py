"""Stable-Baselines3's PPO and RecurrentPPO, and the settings that make ours do the same work."""

import time
from importlib import import_module

ENVS, ROLLOUT_STEPS, EPOCHS, MINIBATCHES, UNITS = 8, 128, 4, 4, 512


def matching_arguments(recurrent: bool) -> list[str]:
    """The Nature network. In the recurrent form theirs has an LSTM where ours has a GRU."""
    return [
        "observation.height=84",
        "observation.width=84",
        "observation.stack=4",
        "policy.convolutions=[[32,8,4],[64,4,2],[64,3,1]]",
        f"policy.kind={'gru' if recurrent else 'feedforward'}",
        f"policy.feedforward_units={UNITS}",
        f"policy.gru_units={UNITS}",
        f"vector.total_envs={ENVS}",
        f"ppo.rollout_steps={ROLLOUT_STEPS}",
        "ppo.refresh_steps=16",
        f"ppo.epochs={EPOCHS}",
        f"ppo.minibatches={MINIBATCHES}",
    ]


def speed(seconds: float, cores: int, recurrent: bool, subprocesses: bool) -> float:
    """Frames per second, from the end of the first update."""
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_atari_env
    from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack

    torch.set_num_threads(cores)
    envs = make_atari_env(
        "ale_py:MontezumaRevengeNoFrameskip-v4",
        ENVS,
        seed=0,
        vec_env_cls=SubprocVecEnv if subprocesses else DummyVecEnv,
        vec_env_kwargs={"start_method": "fork"} if subprocesses else None,
    )
    learner = import_module("sb3_contrib").RecurrentPPO if recurrent else PPO
    batch = ENVS * ROLLOUT_STEPS
    one_lstm = {"lstm_hidden_size": UNITS, "shared_lstm": True, "enable_critic_lstm": False}
    model = learner(
        "CnnLstmPolicy" if recurrent else "CnnPolicy",
        VecFrameStack(envs, 4),
        n_steps=ROLLOUT_STEPS,
        batch_size=batch // MINIBATCHES,
        n_epochs=EPOCHS,
        policy_kwargs=one_lstm if recurrent else None,
        device="cpu",
    )
    model.learn(batch)
    began, updates = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - began) < seconds:
        model.learn(batch, reset_num_timesteps=False)
        updates += 1
    envs.close()
    return 4 * batch * updates / elapsed
