"""Training really learns."""

import pytest
from support import KEYS, ROOT, Lock, finish, python

from montezuma_backward import StartRule, api, load_agent

LOCK = {
    "env": "support:Lock-v0",
    "play": {"sticky": 0},
    "total_frames": 60_000,
    "stop_when_mastered": True,
    "tensorboard": False,
    "curriculum.window_frames": 2,
    "curriculum.retreat_frames": 1,
    "curriculum.explore_frames": 1,
    "policy": {"feedforward_units": 32, "gru_units": 32, "warmup_frames": 4},
    "ppo": {"refresh_steps": 4, "minibatches": 1, "learning_rate": 0.01},
}


def train_on_lock(folder, envs=16, **keys):
    Lock.demo().save(folder / "lock.demo")
    keys |= {"vector": {"envs_per_rank": envs, "workers": 0}, "ppo.rollout_steps": 256 // envs}
    return api.train(demo=folder, run_dir=folder / "run", **LOCK | keys)


def opens_the_lock(result):
    agent, env = load_agent(result.run_dir), Lock()
    observation, reward, ended = env.reset()[0], 0, False
    while not ended:
        observation, reward, ended, _, _ = env.step(agent.act(observation, greedy=True))
    return reward == 1


@pytest.mark.parametrize(
    ("kind", "envs"),
    [("feedforward", 16), ("gru", 16), pytest.param("feedforward", 1, marks=pytest.mark.slow)],
)
def test_the_curriculum_opens_a_lock(tmp_path, kind, envs):
    result = train_on_lock(tmp_path, envs, **{"policy.kind": kind})
    assert result.ending == "mastered"
    assert opens_the_lock(result)


@pytest.mark.slow
def test_the_same_ppo_without_it_never_sees_the_reward(tmp_path):
    result = train_on_lock(tmp_path, **{"curriculum.enabled": False})
    assert sum(row["successes"] for row in result.metrics) == 0
    assert not opens_the_lock(result)


class Ladder(StartRule):
    def update(self, records):
        pass

    def sample(self, frames, random):
        return int(frames[1])


def test_guided_improves_by_reinforcement_learning_alone(tmp_path):
    """The first ladder, from the reward for progress. The control does not learn."""

    def late_success(name, learning_rate, frames):
        rows = api.train(
            preset="guided",
            demo="montezuma-first-room",
            demo_until_score=100,
            run_dir=tmp_path / name,
            total_frames=frames,
            imitation={"weight": 0, "first_batches": 0},
            evaluation={"share": 0},
            curriculum={"power_on_share": 0, "start_rule": Ladder},
            tracking={"goal_frames": 32, "patience_frames": 8, "lookahead_frames": 16},
            ppo={"learning_rate": learning_rate, "final_learning_rate_share": 1},
            video_every=None,
            **KEYS | {"vector": {"envs_per_rank": 8, "workers": 0}},
        ).metrics[-8:]
        return sum(row["successes"] for row in rows) / sum(row["episodes"] for row in rows)

    assert late_success("trained", 1e-3, 16_000) > 0.8 > 0.4 > late_success("control", 1e-12, 4000)


@pytest.mark.slow
def test_ranks_play_differently_but_hold_identical_weights_and_starting_points(tmp_path):
    Lock.demo().save(tmp_path / "lock.demo")
    code = f"""
import torch
from montezuma_backward import api
from montezuma_backward.runtime.mpi import World
from montezuma_backward.training.runner import Runner
world, save = World.join(), Runner._save_if_due
def checked(runner, *arguments):
    weights = b"".join(p.detach().numpy().tobytes() for p in runner.parts.policy.parameters())
    assert len(set(world.gather((weights, repr(runner.parts.manager.state_dict()))))) == 1
    save(runner, *arguments)
Runner._save_if_due = checked
keys = {LOCK!r} | {{"policy.kind": "gru", "total_frames": 3 * 40 * 256}}
keys["stop_when_mastered"] = False
keys |= {{"demo": {str(tmp_path)!r}, "run_dir": {str(tmp_path / "run")!r}}}
result = api.train(vector={{"envs_per_rank": 16}}, **keys)
states = torch.load(result.run_dir / "checkpoints" / "latest.pt")["trainer"]["random_states"]
if world.rank == 0:
    streams = {{state.numpy().tobytes() for state in states}}
    print(len(streams), result.frames, result.starting_point < 10)
"""
    done = finish([*python(3), "-c", code], cwd=ROOT / "tests")
    assert done.stdout.endswith(f"3 {3 * 40 * 256} True\n")
