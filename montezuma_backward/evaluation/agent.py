"""A trained agent that plays from its observations alone."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from montezuma_backward.checkpoints.checkpoint import Checkpoint
from montezuma_backward.config import components
from montezuma_backward.envs.registry import simulator_for
from montezuma_backward.envs.simulator import Env
from montezuma_backward.errors import UserError

# Far above what the size of a batch can change in a logit, through rounding.
_ROUNDING = 2e-3


class Agent:
    """Samples from the policy, with its logits multiplied by `logit_scale`. Runs on the CPU."""

    def __init__(self, checkpoint: Checkpoint, seed: int | None = None) -> None:
        self.config = checkpoint.config
        self.game, self.goal = self.config.game, checkpoint.goal
        self.logit_scale = self.config.policy.eval_logit_scale
        self.simulator, self.policy = simulator_for(self.config), checkpoint.policy().eval()
        self._random = np.random.default_rng(seed)
        self.reset()

    def wrap(self, env: Env, noop_max: int = 0) -> Env:
        """Add frame skip and the agent's view of the screen, with Gymnasium's own wrappers.

        `env` is an ALE environment made with `frameskip=1`. Rewards and lives are the game's,
        except that a score does not wrap and Pitfall ends with its clock.
        For an agent trained with `env=`, it is that environment, and only its observations change.
        """
        return self.simulator.wrap(env, self.policy.action_count, noop_max)

    def reset(self, seed: int | None = None) -> None:
        """Forget the episode so far. A seed makes the actions from here on repeatable."""
        if seed is not None:
            self._random = np.random.default_rng(seed)
        self._hidden = self.policy.initial_hidden(1)

    def act(self, observation: np.ndarray, greedy: bool = False) -> Any:
        """Choose an action, as a number or a continuous array; the likeliest one if `greedy`."""
        if observation.shape != self.policy.observation_shape:
            raise UserError(
                f"The agent sees observations of shape {self.policy.observation_shape}, not "
                f"{observation.shape}. Pass the environment through agent.wrap first."
            )
        return self._choose(observation, self._noise(greedy))

    def _noise(self, greedy: bool) -> np.ndarray:
        distribution = self.policy.distribution
        return np.zeros(distribution.size) if greedy else distribution.noise((), self._random)

    @torch.inference_mode()
    def _choose(self, observation: np.ndarray, noise: np.ndarray) -> Any:
        packed = self.policy.pack(self.simulator.policy_input(observation[None]))
        logits, _, self._hidden, _ = self.policy(packed, self._hidden)
        distribution = self.policy.distribution
        action = distribution.playable(
            distribution.sample(logits[0].numpy(), self.logit_scale, noise)
        )
        return action if distribution.action_shape else int(action)


@torch.inference_mode()
def act_together(
    agents: Sequence[Agent], observations: Sequence[np.ndarray], greedy: bool
) -> list[Any]:
    """Just what `act` gives for each of several copies of one agent, from one batch.

    Where rounding could have changed a choice, that one is made again alone. A memory would carry
    rounding from step to step, and so would continuous actions, so those are not batched.
    """
    first, policy = agents[0], agents[0].policy
    if policy.recurrent or policy.distribution.action_shape or len(agents) == 1:
        return [a.act(seen, greedy) for a, seen in zip(agents, observations, strict=True)]
    noise, scale = np.stack([agent._noise(greedy) for agent in agents]), first.logit_scale
    packed = policy.pack(first.simulator.policy_input(np.stack(observations)))
    logits = policy(packed, policy.initial_hidden(len(agents))).logits.numpy()
    actions = policy.distribution.sample(logits, scale, noise).tolist()
    for row in np.flatnonzero(
        policy.distribution.margin(logits, scale, noise) < _ROUNDING
    ).tolist():
        actions[row] = agents[row]._choose(observations[row], noise[row])
    return list(actions)


def load_agent(
    path: str | os.PathLike[str],
    seed: int | None = None,
    encoder: type | str | None = None,
    memory: type | str | None = None,
) -> Agent:
    """The agent in a checkpoint, the best one of a run folder, or a bundled one by its name.

    A file alone never causes an import. So give any `encoder` or `memory` of your own again, as
    the class or as `module:Class`, unless this process has already used it.
    """
    named = {
        "policy.encoder": components.name_of(encoder),
        "policy.kind": components.name_of(memory),
    }
    checkpoint = Checkpoint.load(path).trusting(named)
    checkpoint.require_trusted(named, {"policy.encoder": "encoder", "policy.kind": "memory"})
    return Agent(checkpoint, seed)
