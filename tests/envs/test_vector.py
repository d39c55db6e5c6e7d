import sys

import gymnasium as gym
import numpy as np
import pytest
from support import Lock, Till, atari_factory, finish

from montezuma_backward import ReplayResetEnv
from montezuma_backward.config import PlayConfig
from montezuma_backward.envs.vector import VectorEnv
from montezuma_backward.runtime.workers import WorkerError


def test_workers_give_what_one_process_gives(first_room):
    factory = atari_factory(first_room, play=PlayConfig(sticky=0.25))
    with VectorEnv([factory] * 5) as alone, VectorEnv([factory] * 5, workers=2) as shared:
        assert (len(alone.workers), len(shared.workers)) == (0, 2)
        for envs in (alone, shared):
            envs.set_attr("starting_point", 400)
            envs.reset(range(5))
        records = []
        for actions in np.random.default_rng(0).integers(18, size=(80, 5)):
            records += (ended := alone.step(actions))
            assert shared.step(actions) == ended
            for name, values in vars(alone.steps).items():
                assert (getattr(shared.steps, name) == values).all(), name
    assert len(records) > 5
    assert np.median([record.start_frame for record in records]) <= 400
    assert [worker.process.returncode for worker in shared.workers] == [0, 0]


def test_an_ended_episode_restarts_at_once_and_keeps_its_final_observation():
    with VectorEnv([lambda: gym.wrappers.TimeLimit(Till(), 2)] * 3, workers=1) as envs:
        envs.reset(range(3))
        envs.step(np.array([Till.WAIT, Till.END, Till.WAIT]))
        envs.step(np.array([Till.END, Till.WAIT, Till.GAIN]))
        steps = envs.steps
        assert steps.terminated.tolist() == [True, False, False]
        assert steps.truncated.tolist() == [False, False, True]
        assert steps.rewards.tolist() == [0, 0, 1]
        assert steps.observations[:, 0].tolist() == [0, 1, 0]
        assert steps.final_observations[2, 0] == 2


def test_fault_11_a_dead_worker_is_reported():
    with VectorEnv([Lock] * 2, workers=1) as envs:
        envs.reset(range(2))
        envs.workers[0].process.kill()
        with pytest.raises(WorkerError, match="died with exit code -9"):
            envs.step(np.zeros(2))


def test_an_error_in_a_worker_reaches_the_parent():
    def broken():
        return ReplayResetEnv(Lock(), Till.demo("+"))

    with VectorEnv([Lock, broken], workers=1) as envs, pytest.raises(WorkerError, match="replay"):
        envs.reset(range(2))


def test_workers_and_the_library_import_no_torch_hydra_or_mpi():
    code = """
import sys, montezuma_backward.runtime.workers, montezuma_backward.curriculum.factory
from montezuma_backward import Demo, ReplayResetEnv, ResetManager, StartRule
ResetManager(100).update([])
print({"torch", "hydra", "mpi4py"} & set(sys.modules))
"""
    assert finish([sys.executable, "-c", code]).stdout == "set()\n"
