"""Play episodes from the game's start under a protocol, on the stock environment."""

import math
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch

from montezuma_backward.config import STICKY, EvaluateConfig
from montezuma_backward.demos.demo import Demo
from montezuma_backward.demos.minari_datasets import EpisodeRecorder
from montezuma_backward.envs.simulator import Env
from montezuma_backward.envs.video import EpisodeVideo
from montezuma_backward.evaluation.agent import Agent, act_together

# Wraps the environment below the agent's frame skip, and changes nothing.
Observer = Callable[[Env], Env]

_TURN_SECONDS = 1


class Protocol(NamedTuple):
    sticky: float = 0.0
    noop_max: int = 0
    epsilon: float = 0.0
    greedy: bool = False


PROTOCOLS = {
    "sticky": Protocol(sticky=STICKY),
    "noops": Protocol(noop_max=30),
    "sticky_noops": Protocol(sticky=STICKY, noop_max=30),
    "epsilon": Protocol(epsilon=0.01),
    "deterministic": Protocol(greedy=True),
    "stock": Protocol(),
}


class Episode(NamedTuple):
    number: int
    score: float
    frames: int
    ending: str  # game_over, time_limit, life_lost, stop_at_score, stalled or endless_reward
    success: bool | None = None  # outside Atari
    levels: int | None = None  # finished, where they are counted


Steps = Generator[np.ndarray, Any, Episode]  # yields each observation, and is sent the action


def _stock_env(agent: Agent, config: EvaluateConfig) -> Env:
    return agent.simulator.stock_env(PROTOCOLS[config.protocol].sticky, config.max_episode_frames)


def _wrapped(agent: Agent, config: EvaluateConfig, stock: Env) -> Env:
    return agent.wrap(stock, PROTOCOLS[config.protocol].noop_max)


def _steps(
    agent: Agent, config: EvaluateConfig, number: int, env: Env, video: Path | None
) -> Steps:
    """The episode depends on `config.seed` and `number`, not on where or beside what it runs."""
    protocol, simulator = PROTOCOLS[config.protocol], agent.simulator
    seeds = np.random.SeedSequence([config.seed, number]).generate_state(3).tolist()
    env_seed, agent_seed, noise_seed = seeds
    noise = np.random.default_rng(noise_seed)
    with ExitStack() as resources:
        if video:
            env = EpisodeVideo(env, video, simulator.frames_per_second(env)[1])
            resources.callback(env.finish)
        observation, info = simulator.reset(env, env_seed)
        agent.reset(agent_seed)
        score, steps, ending, goal, reached = 0.0, 0, "", agent.goal, False
        forced: Any = simulator.opening_action(env)
        counter = simulator.level_counter(env)
        rewarded_at, patience = 0, config.max_frames_without_reward or math.inf
        while not ending:
            if protocol.epsilon and noise.random() < protocol.epsilon:
                forced = agent.policy.distribution.uniform(noise)
                forced = forced if forced.ndim else int(forced)
            action, lives = (yield observation), info.get("lives", 0)
            observation, reward, game_over, cut, info = env.step(
                action if forced is None else forced
            )
            endless = bool(counter and counter.is_endless(float(reward)))
            score, steps, forced = score + (0 if endless else float(reward)), steps + 1, None
            frames = info.get("episode_frame_number", steps)
            rewarded_at = frames if reward else rewarded_at
            reached = reached or bool(goal and goal.is_reached(float(reward), game_over, info))
            endings = {
                "endless_reward": endless,
                "game_over": game_over,
                "stop_at_score": config.stop_at_score is not None and score >= config.stop_at_score,
                "life_lost": config.end_on_life_loss and info.get("lives", 0) < lives,
                "time_limit": cut,
                "stalled": frames - rewarded_at >= patience,
            }
            ending = next((name for name, happened in endings.items() if happened), "")
    success = reached or goal.is_matched(score) if goal else None
    return Episode(number, score, frames, ending, success, counter.levels if counter else None)


def play_episode(
    agent: Agent,
    config: EvaluateConfig,
    number: int,
    video: Path | None = None,
    observer: Observer | None = None,
) -> Episode:
    with closing(_stock_env(agent, config)) as stock:
        env = _wrapped(agent, config, observer(stock) if observer else stock)
        return _play_alone(agent, config, _steps(agent, config, number, env, video))


def _play_alone(agent: Agent, config: EvaluateConfig, steps: Steps) -> Episode:
    observation = next(steps)
    try:
        while True:
            observation = steps.send(agent.act(observation, PROTOCOLS[config.protocol].greedy))
    except StopIteration as end:
        return Episode(*end.value)


def recorded_episode(agent: Agent, config: EvaluateConfig, number: int) -> EpisodeRecorder:
    """Plays it again, and keeps what the agent saw and chose."""
    with closing(_stock_env(agent, config)) as stock:
        env = EpisodeRecorder(_wrapped(agent, config, stock))
        _play_alone(agent, config, _steps(agent, config, number, env, None))
    return env


def episode_as_demo(agent: Agent, config: EvaluateConfig, number: int) -> Demo:
    """Plays it again. The demo ends at its last gain, and needs no noise to replay."""
    actions: list[int] = []
    play_episode(agent, config, number, None, lambda env: agent.simulator.transcribed(env, actions))
    origin = f"played by an agent of preset={agent.config.preset}, protocol={config.protocol}"
    start = replace(
        Demo.empty(agent.game), mode=agent.config.mode, difficulty=agent.config.difficulty
    )
    demo = start.continued(actions, origin)
    demo = demo.before_endless_rewards()
    gains = np.flatnonzero(demo.rewards > 0)
    return demo.until_frame(int(gains[-1]) + 1) if gains.size else demo


class _Running(NamedTuple):
    agent: Agent
    env: Env
    steps: Steps


class EpisodeBatch:
    """The episodes that one process plays side by side, so that the policy sees a batch."""

    def __init__(self, agent: Agent, config: EvaluateConfig, video: Path | None) -> None:
        """Episode 0 is recorded to `video`."""
        self._agent, self._config, self._video = agent, config, video
        self._running: dict[_Running, np.ndarray] = {}  # each with its observation
        self._spare_envs: list[Env] = []
        torch.set_num_threads(1)
        cv2.setNumThreads(0)

    def play(self, numbers: Sequence[int]) -> list[Episode]:
        """Begin those episodes too, play all for a short while, and return any that have ended."""
        for number in numbers:
            agent, video = copy(self._agent), self._video if number == 0 else None
            env = self._spare_envs.pop() if self._spare_envs else _stock_env(agent, self._config)
            steps = _steps(agent, self._config, number, _wrapped(agent, self._config, env), video)
            self._running[_Running(agent, env, steps)] = next(steps)
        ended, until = [], time.monotonic() + _TURN_SECONDS
        while self._running and time.monotonic() < until:
            episodes, observations = zip(*self._running.items(), strict=True)
            greedy = PROTOCOLS[self._config.protocol].greedy
            actions = act_together([episode.agent for episode in episodes], observations, greedy)
            for episode, action in zip(episodes, actions, strict=True):
                try:
                    self._running[episode] = episode.steps.send(action)
                except StopIteration as end:
                    ended.append(end.value)
                    del self._running[episode]
                    self._keep_or_close(episode.env)
        return ended

    def _keep_or_close(self, env: Env) -> None:
        if self._agent.simulator.reuses_envs:
            self._spare_envs.append(env)
        else:
            env.close()

    def close(self) -> None:
        for episode in self._running:
            episode.steps.close()
            episode.env.close()
        for env in self._spare_envs:
            env.close()
