"""The wrapper that starts episodes inside a demo and judges them against it."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import seeding

from montezuma_backward.config import CurriculumConfig
from montezuma_backward.curriculum.episode_rule import EpisodeRule, EpisodeRuleFactory, ScoreRule
from montezuma_backward.curriculum.forward import OwnStarts
from montezuma_backward.curriculum.goal_rule import GoalRule
from montezuma_backward.curriculum.score_trace import is_judged_by_goal
from montezuma_backward.curriculum.start_rule import DemoStarts, Start, frame_in_window, make_rules
from montezuma_backward.demos.demo import Demo
from montezuma_backward.envs.episodes import EndReason, EpisodeRecord
from montezuma_backward.envs.registry import adapted, replay_for
from montezuma_backward.envs.replay import Replay, Reset
from montezuma_backward.envs.simulator import Env
from montezuma_backward.envs.tasks.goal import Goal
from montezuma_backward.envs.tasks.replay import StepReplay
from montezuma_backward.errors import UserError

DemoSource = Demo | Replay | EpisodeRuleFactory

# Where the goal is only a score, the reward is seldom sparse, and needs no backward phase first.
_OWN_SHARE_FOR_SCORE = 0.5


class ReplayResetEnv(gym.Wrapper[Any, Any, Any, Any]):
    """Starts each episode at a moment of `demo`, or of one of several, where `starts` says.

    `env` is an `AtariSteps`, a bare `gymnasium.make("ALE/...")`, or any environment whose state
    can be restored. A factory in place of a demo sets its `EpisodeRule`.
    `reset(options={"start_frame": n, "demo": i})` picks the start. With `config.forward`, some
    episodes begin at the environment's own starts, as `own_starts` says.

    Every `info` has the `demo` in use, its `frame` reached, the game's `score`, and the
    `logit_scale` for the next action. A step's has the `progress` along a route, in steps, and
    the last of an episode has its `EpisodeRecord` under `record`.
    """

    def __init__(
        self,
        env: Env,
        demo: DemoSource | Sequence[DemoSource],
        config: CurriculumConfig | None = None,
        starting_point: int | None = None,
    ) -> None:
        super().__init__(adapted(env))
        self.config = config or CurriculumConfig()
        sources = demo if isinstance(demo, Sequence) else [demo]
        self.rules = [self._episode_rule(source) for source in sources]
        self.last_starts = [int(rule.start_frames[-1]) for rule in self.rules]
        self.last_start = max(self.last_starts)
        self.reward_frames = [rule.goal_frames for rule in self.rules]
        self._demo, self._rule = 0, self.rules[0]
        self._frames: int | None = None
        self._lost_life = False
        start_rules = make_rules(
            self.last_starts, self.config, self.replay.frames_per_step, self.reward_frames
        )
        self.starts = tuple(DemoStarts(rule, 1 / len(start_rules)) for rule in start_rules)
        self.own_starts = OwnStarts(float(self.config.forward and not self.config.enabled))
        self._seed: int | None = None
        replays = (rule.replay for rule in self.rules)
        goals = [replay.goal for replay in replays if isinstance(replay, StepReplay)]
        self._own_goal = min(goals, default=Goal("score"))
        if starting_point is not None:
            self.starting_point = starting_point

    def _episode_rule(self, source: DemoSource) -> EpisodeRule:
        if callable(source):
            return source(self.env, self.config)
        replay = replay_for(self.env, source) if isinstance(source, Demo) else source
        if isinstance(replay, StepReplay) and is_judged_by_goal(replay, self.config):
            return GoalRule(self.env, replay, self.config)
        return ScoreRule(self.env, replay, self.config)

    @property
    def replay(self) -> Replay:
        """Of the present episode's demo."""
        return self._rule.replay

    @property
    def starting_point(self) -> int:
        """The late edge of the window of starts, in frames; the latest of any demo."""
        return max(starts.starting_point for starts in self.starts)

    @starting_point.setter
    def starting_point(self, frame: int) -> None:
        frame = _checked(frame, self.rules[self.last_starts.index(self.last_start)])
        self.starts = tuple(DemoStarts(copy(rule), share) for rule, share in self.starts)
        for rule, _ in self.starts:
            if rule.movable:
                rule.move_to(min(frame, rule.last_start))

    def _pick_demo(self) -> int:
        if len(self.starts) == 1:
            return 0
        return int(self.np_random.choice(len(self.starts), p=[s.share for s in self.starts]))

    def _pick_start(self) -> Start:
        share, random = self.config.power_on_share, self.np_random
        if not self.config.enabled or (share and random.random() < share):
            return Start(0)
        rule, frames = self.starts[self._demo].rule, self._rule.start_frames
        # An agent that misses a reward may not fail, so no rule would send it there to practise.
        share, rewards = self.config.reward_start_share, self._rule.trace.reward_frames
        if share and rewards and random.random() < share:
            steps = self.config.window_steps(self.replay.frames_per_step)
            return Start(frame_in_window(frames, random.choice(rewards) - 1, steps, random))
        frame, goal_frame = rule.sample_with_goal(frames, random)
        if not (
            isinstance(frame, int | np.integer)
            and frame in frames[np.searchsorted(frames, frame) :][:1]
        ):
            raise UserError(
                f"{type(rule).__name__}.sample must return one of its frames, not {frame!r}."
            )
        return Start(int(frame), goal_frame)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Reset:
        if seed is not None:
            self.np_random, _ = seeding.np_random(seed)
        may_go_on = self._lost_life and seed is None and not options
        next_life = self._rule.begin_next_life() if may_go_on else None
        observation, info = next_life or self._begin(options or {})
        self._frames, self._lives, self._lost_life = 0, info["lives"], False
        explore_frames = self.starts[self._demo].rule.explore_frames(self._rule.start_frame)
        self._explore_frames = explore_frames if self.config.enabled else 0
        return observation, self._described(info)

    def _begin(self, options: dict[str, Any]) -> Reset:
        asked = options.get("start_frame")
        self._demo = options.get("demo", self._pick_demo() if asked is None else 0)
        self._rule = rule = self.rules[self._demo]
        self._seed, share = None, 0 if options else self.own_starts.share
        if self.config.forward and not (options or rule.goal_is_final):
            share = max(share, _OWN_SHARE_FOR_SCORE)
        if share and isinstance(rule, GoalRule) and self.np_random.random() < share:
            self._seed = self.own_starts.sample(self.np_random)
            return rule.begin_own(self._seed, self._own_goal)
        start, rule.goal_frame = (
            self._pick_start() if asked is None else Start(_checked(asked, rule))
        )
        return rule.begin(start, exact=asked is not None)

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self._frames is None:
            raise gym.error.ResetNeeded("Call reset() before step().")
        observation, raw_reward, game_over, timed_out, info = self.env.step(action)
        reward, rule = float(raw_reward), self._rule
        self._frames += info.setdefault("frames", 1)
        info["progress"] = rule.step(observation, reward, info["frames"])
        rule.notice(reward, game_over, info)
        lives = info.get("lives", 0)
        if game_over:
            rule.finish()
        reason = self._end_reason(game_over, timed_out, lives)
        self._lives, self._lost_life = lives, reason == "life_lost"
        if reason is None:
            return observation, reward, False, False, self._described(info)
        outcome = (rule.score, rule.success, reason, self._demo, rule.reached_frame())
        info["record"] = EpisodeRecord(
            rule.start_frame, self._frames, *outcome, rule.goal_frame, self._seed
        )
        truncated = reason == "time_limit" or (reason == "goal" and not rule.goal_is_final)
        return observation, reward, not truncated, truncated, self._described(info)

    def _end_reason(self, game_over: bool, timed_out: bool, lives: int) -> EndReason | None:
        rule = self._rule
        if game_over:
            return "game_over"
        if (
            lives < self._lives
            and self.config.end_on_life_loss
            and not rule.trace.excuses_lost_life(rule.start_frame, rule.frame, lives)
        ):
            return "life_lost"
        return rule.end_reason() or ("time_limit" if timed_out else None)

    def _described(self, info: dict[str, Any]) -> dict[str, Any]:
        exploring = (self._frames or 0) < self._explore_frames
        info["demo"] = self._demo
        info["frame"] = self._rule.frame
        info["score"] = self._rule.score
        info["logit_scale"] = self.config.explore_logit_scale if exploring else 1.0
        return info

    def warmup_observations(self, frames: int = 512) -> np.ndarray:
        """The demo's observations before this episode's start, oldest first, for a recurrent
        policy's burn-in. They are not steps, so no loss can count them.
        """
        if self._frames is None:
            raise gym.error.ResetNeeded("Call reset() before warmup_observations().")
        step, start = self.replay.frames_per_step, self._rule.start_frame
        count = min(frames, start) // step
        return self.replay.observations(start - step * np.arange(count, 0, -1))


def _checked(frame: int, rule: EpisodeRule) -> int:
    if not 0 <= frame < rule.trace.goal_frame:
        raise UserError(
            f"An episode cannot start at frame {frame:,}. Choose 0 to "
            f"{rule.trace.goal_frame - 1:,}, before the demo's last reward."
        )
    return int(frame)
