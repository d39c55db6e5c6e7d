"""Let the agent, and the demo of the round before, guide a search."""

from collections.abc import Sequence
from copy import copy

import numpy as np

from montezuma_backward.demos.demo import Demo
from montezuma_backward.envs.atari import AtariSteps
from montezuma_backward.evaluation.agent import Agent, act_together
from montezuma_backward.search.entries import Entry
from montezuma_backward.search.rollouts import STEP_FRAMES
from montezuma_backward.search.start import Start
from montezuma_backward.search.survey import Survey

_GAMES = 4  # played side by side
_PATIENCE_STEPS = 500  # without a gain
_STEERED_ROUNDS = 4  # one in this many has rollouts by the agent


class AgentGuide:
    """A `Guide`. The agent plays without sticky actions, so its play can be repeated as a plan."""

    def __init__(
        self,
        survey: Survey | None,
        demo: Demo | None,
        agent: Agent | None,
        opening_frames: int,
        branches: bool = False,
    ) -> None:
        self.survey, self.frames, self.branches = survey, 0, branches
        self._demo, self._agent, self._opening_frames = demo, agent, opening_frames
        self._rounds = 0
        self._envs = (
            [AtariSteps(agent.game, agent.config.observation) for _ in range(_GAMES)]
            if agent
            else []
        )

    def openings(self, start: Start) -> list[bytes]:
        plans = []
        if self._demo:
            first = start.demo.frames + len(start.padding)
            plans.append(bytes(self._demo.actions[first::STEP_FRAMES].tolist()))
        steps = self._opening_frames // (_GAMES * STEP_FRAMES)
        return plans + self._play([start.entry] * _GAMES, steps)

    def steered(self, starts: Sequence[Entry], plans: list[bytes], steps: int) -> list[bytes]:
        self._rounds += 1
        own = [] if self._rounds % _STEERED_ROUNDS else self._play(starts[:_GAMES], steps)
        return own + plans[len(own) :]

    def _play(self, starts: Sequence[Entry], steps: int) -> list[bytes]:
        """The agent's actions from each start, up to a lost life or a long wait for a reward."""
        if not self._agent:
            return []
        envs, plans, seen = self._envs, [], {}
        for row, (env, entry) in enumerate(zip(envs, starts, strict=True)):
            # A restore draws no screen, so the first step is blind and fills the whole stack.
            plans.append(bytearray(entry.trajectory.actions[-1:] or b"\0"))
            shape = self._agent.config.observation.shape
            env.restore(env.emulator.expand(entry.state), np.zeros(shape, np.uint8), plans[row][0])
            image = env.step(plans[row][0])[0][-1]
            seen[row], _ = env.restore(env.emulator.save(), np.broadcast_to(image, shape), 0)
        agents, gained_at = [copy(self._agent) for _ in envs], [0] * len(envs)
        lives = [env.emulator.lives() for env in envs]
        for step in range(1, steps):
            if not (rows := list(seen)):
                break
            actions = act_together([agents[row] for row in rows], list(seen.values()), False)
            for row, action in zip(rows, actions, strict=True):
                seen[row], reward, game_over, _, info = envs[row].step(action)
                plans[row].append(action)
                gained_at[row] = step if reward else gained_at[row]
                if (
                    game_over
                    or info["lives"] < lives[row]
                    or step - gained_at[row] > _PATIENCE_STEPS
                ):
                    del seen[row]
                lives[row] = info["lives"]
        self.frames += STEP_FRAMES * sum(map(len, plans))
        return list(map(bytes, plans))
