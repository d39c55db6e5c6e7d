"""The wrapper that starts episodes inside a demo and judges them against it."""

import math
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import seeding

from montezuma_backward.config import CurriculumConfig
from montezuma_backward.demos.demo import Demo
from montezuma_backward.emulator import is_stock_env
from montezuma_backward.envs.atari import AtariSteps
from montezuma_backward.envs.atari_replay import AtariReplay
from montezuma_backward.envs.pace import Pace
from montezuma_backward.envs.replay import Replay, StepReplay
from montezuma_backward.episodes import EndReason, EpisodeRecord
from montezuma_backward.errors import UserError


class ReplayResetEnv(gym.Wrapper[np.ndarray, int, np.ndarray, int]):
    """Starts each episode at a moment of `demo`, near `starting_point`.

    `env` is an `AtariSteps`, a bare `gymnasium.make("ALE/...")`, or any environment with
    `save_state()` and `restore_state(state)`. `reset(options={"start_frame": n})` picks the start.

    Every `info` has the demo `frame` reached, the game's `score`, and the `logit_scale` for the
    next action. The last of an episode has its `EpisodeRecord` under `record`.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        demo: Demo | Replay,
        config: CurriculumConfig | None = None,
        starting_point: int | None = None,
    ) -> None:
        if is_stock_env(env):
            env = AtariSteps.from_stock(env)
        super().__init__(env)
        self.config = config or CurriculumConfig()
        self.replay = _prepare(env, demo) if isinstance(demo, Demo) else demo
        self._pace = Pace(self.replay, self.config)
        self.last_start = self._pace.last_start
        self.starting_point = self.last_start if starting_point is None else starting_point
        self._start_frame: int | None = None

    @property
    def starting_point(self) -> int:
        """The late edge of the window of starts, in frames."""
        return self._starting_point

    @starting_point.setter
    def starting_point(self, frame: int) -> None:
        step = self.replay.frames_per_step
        self._starting_point = self._checked(frame) // step * step

    def _checked(self, frame: int) -> int:
        if not 0 <= frame < self._pace.goal_frame:
            raise UserError(
                f"An episode cannot start at frame {frame:,}. Choose 0 to "
                f"{self._pace.goal_frame - 1:,}, before the demo's last reward."
            )
        return int(frame)

    def _pick_start(self) -> int:
        if not self.config.enabled:
            return 0
        step = self.replay.frames_per_step
        edge = self._starting_point // step
        if self.np_random.random() < self.config.later_start_share:
            return step * int(self.np_random.integers(edge, self.last_start // step + 1))
        back = int(self.np_random.integers(self.config.window_steps(step)))
        return step * max(edge - back, 0)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        if seed is not None:
            self.np_random, _ = seeding.np_random(seed)
        asked = (options or {}).get("start_frame")
        start = self._pick_start() if asked is None else self._checked(asked)
        observation, info = self.replay.place(self.env, start)
        self._start_frame = self._frame = start
        self._score = float(self._pace.scores[start])
        self._gains_left = self._pace.gains_left(start)
        self._lives = info["lives"]
        self._success = False
        self._last_frame = math.inf
        explore_frames = self.config.explore_frames if self.config.enabled else 0
        self._explore_until = min(start, self._starting_point) + explore_frames
        return observation, self._described(info)

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self._start_frame is None:
            raise gym.error.ResetNeeded("Call reset() before step().")
        observation, raw_reward, game_over, timed_out, info = self.env.step(action)
        reward = float(raw_reward)
        self._frame += info.setdefault("frames", 1)
        if reward:
            self._collect(reward)
        lives = info.get("lives", 0)
        reason = self._end_reason(self._start_frame, game_over, timed_out, lives)
        self._lives = lives
        if reason is None:
            return observation, reward, False, False, self._described(info)
        frames = self._frame - self._start_frame
        info["record"] = EpisodeRecord(
            self._start_frame, frames, self._score, self._success, reason
        )
        truncated = reason in ("goal", "time_limit")
        return observation, reward, not truncated, truncated, self._described(info)

    def _collect(self, reward: float) -> None:
        self._score += reward
        self._gains_left -= max(reward, 0.0)
        if not self._success and self._pace.is_matched(self._score, self._gains_left):
            self._success = True
            extra_frames = math.exp(self.np_random.uniform(0, self.config.extra_frames_log))
            self._last_frame = self._frame + int(extra_frames)

    def _end_reason(
        self, start_frame: int, game_over: bool, timed_out: bool, lives: int
    ) -> EndReason | None:
        if game_over:
            return "game_over"
        if (
            lives < self._lives
            and self.config.end_on_life_loss
            and not self._pace.excuses_lost_life(start_frame, self._frame, lives)
        ):
            return "life_lost"
        if self._success:
            if self._frame >= self._last_frame:
                return "goal"
        elif self.config.enabled and self._pace.is_behind(self._frame, self._score):
            return "fell_behind"
        return "time_limit" if timed_out else None

    def _described(self, info: dict[str, Any]) -> dict[str, Any]:
        exploring = self._frame < self._explore_until
        info["frame"] = self._frame
        info["score"] = self._score
        info["logit_scale"] = self.config.explore_logit_scale if exploring else 1.0
        return info

    def warmup_observations(self, frames: int = 512) -> np.ndarray:
        """The demo's observations before this episode's start, oldest first, for a recurrent
        policy to compute its first state from. They are not steps, so no loss can count them.
        """
        if self._start_frame is None:
            raise gym.error.ResetNeeded("Call reset() before warmup_observations().")
        step = self.replay.frames_per_step
        count = min(frames, self._start_frame) // step
        return self.replay.observations(self._start_frame - step * np.arange(count, 0, -1))


def _prepare(env: gym.Env[Any, Any], demo: Demo) -> Replay:
    if isinstance(env, AtariSteps):
        if demo.game != env.emulator.game:
            raise UserError(f"The demo is for {demo.game}, not {env.emulator.game}.")
        return AtariReplay(demo, env.observation_config)
    if not (env.has_wrapper_attr("save_state") and env.has_wrapper_attr("restore_state")):
        raise UserError(
            "ReplayResetEnv needs an Atari environment with no other wrapper around it, "
            "or one with save_state() and restore_state(state)."
        )
    return StepReplay(env, demo)
