import numpy as np
import pytest
import torch

from montezuma_backward.algorithms.all_reduce import GradientAllReduce
from montezuma_backward.algorithms.auxiliary import DemoSteps
from montezuma_backward.algorithms.imitation import Imitation
from montezuma_backward.algorithms.ppo import PPO
from montezuma_backward.config import PolicyConfig, PPOConfig, TrainConfig
from montezuma_backward.models.policy import Policy
from montezuma_backward.runtime.mpi import World

SIGHTS = np.eye(40, dtype=np.float32)
ACTIONS = np.random.default_rng(0).integers(4, size=40)
DEMOS = [
    DemoSteps(SIGHTS.__getitem__, steps, ACTIONS[steps]) for steps in np.split(np.arange(40), [8])
]


@pytest.mark.parametrize("kind", ["feedforward", "gru"])
def test_imitation_alone_learns_every_demo(kind):
    torch.manual_seed(0)
    policy = Policy((40,), 4, PolicyConfig(kind=kind, feedforward_units=32, gru_units=32))
    imitation = Imitation(policy, DEMOS, TrainConfig(game="", imitation={"first_batches": 100}))
    ppo, generator = PPOConfig(learning_rate=0.01), torch.Generator().manual_seed(0)
    PPO(policy, ppo, GradientAllReduce(World()), generator, [imitation]).pretrain()
    logits = policy(policy.pack(SIGHTS), policy.initial_hidden(40)).logits
    assert (logits.argmax(1).numpy() == ACTIONS).mean() >= 0.95


def test_the_weight_fades_with_the_budget():
    imitation = Imitation(
        None, DEMOS, TrainConfig(game="", imitation={"weight": 0.4, "final_share": 0.25})
    )
    weights = [imitation.weight(spent) for spent in (0, 0.5, 1, 1.2)]
    assert weights == pytest.approx([0.4, 0.25, 0.1, 0.1])
