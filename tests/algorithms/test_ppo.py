import pytest
from support import finish, python

SPLIT_BATCH = """
import os, sys
if sys.argv[1] == "mpi":  # so that ranks beyond these cores make teams
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
import torch
from montezuma_backward.config import PolicyConfig, PPOConfig
from montezuma_backward.runtime.mpi import World
from montezuma_backward.algorithms.all_reduce import GradientAllReduce
from montezuma_backward.algorithms.ppo import PPO
from montezuma_backward.models.policy import Policy
from montezuma_backward.algorithms.learner import Rollout

def learn(world):
    torch.manual_seed(0)
    policy = Policy((5,), 3, PolicyConfig(kind="gru", gru_units=8))
    rollout = Rollout.empty(6, torch.zeros(4, 5), policy.initial_hidden(4))
    for field in (rollout.observations, rollout.values, rollout.rewards):
        field.normal_()
    rollout.rewards[:, 0] += 5  # so that the ranks' own means differ
    rollout.actions.random_(3)
    rollout.log_probs.fill_(-1.1)
    rollout.logit_scales.fill_(1)
    share = Rollout(*(field[:, world.rank :: world.size] for field in rollout))
    before = torch.nn.utils.parameters_to_vector(policy.parameters())
    config = PPOConfig(minibatches=1, adam_epsilon=0.01, max_grad_norm=None)
    all_reduce = GradientAllReduce(world, sys.argv[1])
    stats = PPO(policy, config, all_reduce, torch.Generator()).update(share)
    all_reduce.close()
    return torch.nn.utils.parameters_to_vector(policy.parameters()) - before, stats

world = World.join()
(change, stats), (expected_change, expected_stats) = learn(world), learn(World())
torch.testing.assert_close(change, expected_change, atol=1e-6, rtol=1e-3)
torch.testing.assert_close(stats, expected_stats, atol=1e-5, rtol=1e-3)
if world.rank == 0:
    print(bool(change.abs().max() > 1e-4))
"""


@pytest.mark.parametrize(("backend", "ranks"), [("mpi", 2), ("gloo", 2), ("mpi", 4)])
@pytest.mark.slow
def test_ranks_with_part_of_a_batch_each_learn_what_one_learns_from_all_of_it(backend, ranks):
    assert finish([*python(ranks), "-c", SPLIT_BATCH, backend]).stdout == "True\n"
