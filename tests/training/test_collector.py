import gymnasium as gym
import pytest
import torch
from support import Till

from montezuma_backward import ReplayResetEnv
from montezuma_backward.algorithms.all_reduce import GradientAllReduce
from montezuma_backward.algorithms.ppo import PPO
from montezuma_backward.config import CurriculumConfig, PolicyConfig, PPOConfig
from montezuma_backward.envs.atari import AtariSteps
from montezuma_backward.envs.vector import VectorEnv
from montezuma_backward.models.policy import Policy
from montezuma_backward.runtime.mpi import World
from montezuma_backward.training.collector import BurnIn, Collector

CONFIG = PPOConfig(rollout_steps=24, refresh_steps=8, epochs=1, minibatches=1, learning_rate=1e-3)


def assemble(make_env, kind):
    torch.manual_seed(0)
    envs = VectorEnv([make_env] * 3)
    config = PolicyConfig(kind=kind, gru_units=32)
    policy = Policy(envs.observation_space.shape, envs.action_space.n, config)
    # Fresh heads are near zero, and would hide a wrong hidden state.
    torch.nn.init.normal_(policy.logits.weight, std=0.2)
    generator = torch.Generator().manual_seed(0)
    collector = Collector(envs, policy, BurnIn(policy, [make_env().replay], 64), CONFIG, generator)
    return policy, collector, PPO(policy, CONFIG, GradientAllReduce(World()), generator)


def montezuma(demo):
    config = CurriculumConfig(
        window_frames=40, allowed_lag=10, explore_frames=20, extra_frames_log=2
    )
    return lambda: ReplayResetEnv(AtariSteps("montezuma"), demo, config)


def till():
    config = CurriculumConfig(window_frames=10, allowed_deficit=9, end_on_life_loss=False)
    return ReplayResetEnv(
        gym.wrappers.TimeLimit(Till(), 5), Till.demo("." * 99 + "+" * 9), config, 90
    )


@pytest.mark.parametrize("kind", ["feedforward", "gru"])
@torch.no_grad()
def test_the_ratio_is_1_before_each_update_across_episode_ends(first_room, kind):
    policy, collector, learner = assemble(montezuma(first_room), kind)
    for _ in range(3):
        rollout = collector.collect().rollout
        assert rollout.terminated[:-1].any()
        assert set(rollout.logit_scales.flatten().tolist()) == {0.5, 1}
        logits, values, *_ = policy.unroll(rollout.observations, rollout.hidden, rollout.starts)
        scaled = torch.distributions.Categorical(logits=logits * rollout.logit_scales[..., None])
        ratio = (scaled.log_prob(rollout.actions) - rollout.log_probs).exp()
        torch.testing.assert_close(ratio, torch.ones_like(ratio), atol=1e-4, rtol=0)
        torch.testing.assert_close(values, rollout.values, atol=1e-4, rtol=0)
        with torch.enable_grad():
            assert learner.update(rollout)["approx_kl"] < 1e-8


@torch.no_grad()
def test_an_episode_begins_with_the_state_of_playing_the_demo_before_it():
    policy, collector, learner = assemble(till, "gru")
    with torch.enable_grad():
        learner.update(collector.collect().rollout)
    rollout, env = collector.collect().rollout, till()
    assert (rollout.starts[1:] == (rollout.terminated | rollout.truncated)[:-1]).all()
    assert rollout.starts.sum() > 10
    for observation, hidden in zip(
        rollout.observations[rollout.starts], rollout.hidden[rollout.starts], strict=True
    ):
        env.reset(options={"start_frame": int(observation[0])})
        expected = torch.zeros(1, 32)
        for earlier in env.warmup_observations(64):
            expected = policy(policy.pack(earlier[None]), expected)[2]
        torch.testing.assert_close(hidden, expected[0], atol=1e-5, rtol=0)


def test_the_hidden_state_is_refreshed_with_the_new_weights():
    policy, collector, learner = assemble(till, "gru")
    rollout = collector.collect().rollout
    learner.update(rollout)
    expected = rollout.hidden[-8]
    for t in range(-8, 0):
        given = torch.where(rollout.starts[t, :, None], rollout.hidden[t], expected)
        expected = policy(rollout.observations[t], given)[2]
    rollout = collector.collect().rollout
    going_on = ~rollout.starts[0]
    assert going_on.any()
    torch.testing.assert_close(rollout.hidden[0, going_on], expected[going_on], atol=1e-5, rtol=0)


def test_fault_8_burn_in_is_no_part_of_a_rollout_a_record_or_the_frame_count():
    _, collector, _ = assemble(till, "gru")
    rollout, records, frames = collector.collect()
    assert frames == rollout.actions.numel() == 3 * 24
    assert max(record.frames for record in records) == 5
    # The first number of an observation is its frame, and burn-in reaches back to frame 17.
    assert rollout.observations[..., 0].min() > 80


@torch.no_grad()
def test_a_truncated_step_bootstraps_from_its_own_final_observation():
    policy, collector, _ = assemble(till, "gru")
    rollout = collector.collect().rollout
    cut = rollout.truncated
    assert cut.sum() > 2
    last = rollout.observations[cut]
    final = last + torch.stack(
        [torch.ones(len(last)), -1.0 * (rollout.actions[cut] == Till.DIE)], 1
    )
    expected = policy(final, policy(last, rollout.hidden[cut])[2])[1]
    torch.testing.assert_close(rollout.next_values[cut], expected, atol=1e-5, rtol=0)
    assert (rollout.next_values[:-1] == rollout.values[1:])[~cut[:-1]].all()
