"""An Atari game as the agent meets it in training: skipped, pooled, resized and stacked."""

from typing import Any

import cv2
import gymnasium as gym
import lz4.block
import numpy as np

from montezuma_backward.config import ObservationConfig, PlayConfig
from montezuma_backward.envs.atari.emulator import FRAMES_PER_SECOND, Emulator
from montezuma_backward.envs.atari.levels import is_overtime
from montezuma_backward.envs.atari.stock import options_of
from montezuma_backward.errors import UserError, warn


class Screens:
    """Gives the same pixels as Gymnasium's `AtariPreprocessing`, which agents are scored with."""

    def __init__(self, emulator: Emulator, config: ObservationConfig) -> None:
        """`emulator` must stand at the game's start, whose screen no restore brings back."""
        self._read = emulator.grey_screen if config.grey else emulator.screen
        self._pools = config.frame_skip > 1
        self._size = (config.width, config.height)
        self._first_screen = self._read()
        self._kept: np.ndarray | None = None
        self.power_on_image = self.image()

    def keep(self, power_on: bool = False) -> None:
        """Hold the present screen, or the first one, to be pooled into the next image."""
        if self._pools:
            self._kept = self._first_screen if power_on else self._read()

    def image(self, out: np.ndarray | None = None) -> np.ndarray:
        """The present screen, pooled with any kept one and resized."""
        # Fresh arrays, soon freed: all emulators then share the same two, warm in the CPU's cache.
        screen = self._read()
        if self._kept is not None:
            np.maximum(screen, self._kept, out=screen)
            self._kept = None
        return cv2.resize(screen, self._size, out, interpolation=cv2.INTER_AREA)


_PASSIVE_WRAPPERS = (gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker)


class AtariSteps(gym.Env[np.ndarray, Any]):
    """One flat step in place of a chain of wrappers, and a state that can be put back whole.

    Sticky actions are drawn here, because ALE does not restore the action that it holds.
    An observation is the start of the next one: copy it before changing it.
    Each `info` has `lives`, and the `frames` that the call emulated.
    """

    def __init__(
        self,
        game: str | Emulator,
        observation: ObservationConfig | None = None,
        play: PlayConfig | None = None,
        full_action_space: bool = False,
    ) -> None:
        self.emulator = game if isinstance(game, Emulator) else Emulator(game)
        commands = self.emulator.commands
        self._action_count = len(commands if full_action_space else self.emulator.action_set)
        # For each action of this environment, the emulator's.
        own = self.ale.getLegalActionSet() if full_action_space else commands
        self._to_emulator = [commands.index(command) for command in own]
        self.noop_action = self._to_emulator.index(self.emulator.noop)
        self.observation_config = observation or ObservationConfig()
        self._play = play or PlayConfig()
        self._frame_skip = self.observation_config.frame_skip
        self._screens = Screens(self.emulator, self.observation_config)
        self._fire = self.emulator.action_named("FIRE")
        if self._play.fire_on_reset and self._fire is None:
            raise UserError(f"{self.emulator.game} has no FIRE. Set play.fire_on_reset=false.")
        self.observation_space = gym.spaces.Box(0, 255, self.observation_config.shape, np.uint8)
        self.action_space = gym.spaces.Discrete(self._action_count)
        self.render_mode = "rgb_array"
        self.metadata = {
            "render_modes": ["rgb_array"],
            "render_fps": round(FRAMES_PER_SECOND / self._frame_skip),
        }
        self._stack = np.zeros(self.observation_config.shape, np.uint8)
        self._held_action = self.emulator.noop
        self._episode_frames = 0
        self._image = np.empty_like(self._stack[0])
        self._emulated: tuple[int, int] | None = None  # the action and its reward
        self._sticky_frames = self._step_frames = 0
        self._random_action: int | None = None

    @property
    def ale(self) -> Any:
        return self.emulator.ale

    @classmethod
    def from_stock(cls, env: gym.Env[Any, Any]) -> "AtariSteps":
        """Take over the console of a `gymnasium.make("ALE/...")`, with what it was made with."""
        while isinstance(env, _PASSIVE_WRAPPERS):
            env = env.env
        if isinstance(env, gym.Wrapper):
            raise UserError(
                f"{type(env).__name__} would be bypassed, as the emulator is driven directly. "
                "Put it outside ReplayResetEnv, and set preprocessing with AtariSteps."
            )
        ale, options = env.get_wrapper_attr("ale"), options_of(env)
        if options.obs_type == "ram":
            raise UserError(
                'obs_type="ram" cannot be used: observations are stacks of screens. Make the '
                "environment without it, and read the RAM with env.unwrapped.ale.getRAM()."
            )
        if options.frameskip not in (1, 4):
            warn(
                f"A step is 4 frames, not frameskip={options.frameskip}. "
                "Set another frame skip with AtariSteps."
            )
        play = PlayConfig(
            sticky=ale.getFloat("repeat_action_probability"),
            max_episode_frames=ale.getInt("max_num_frames_per_episode") or 2**62,
        )
        ale.setInt("max_num_frames_per_episode", 0)
        emulator = Emulator(options.game, ale, options.mode, options.difficulty)
        return cls(emulator, play=play, full_action_space=options.full_action_space)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        stack = np.broadcast_to(self._screens.power_on_image, self._stack.shape)
        self.restore(self.emulator.power_on_state, stack, self.emulator.noop)
        opening = self._opening_actions()
        if opening:
            for action in opening:
                self.emulator.act(action)
            self._stack = np.broadcast_to(self._screens.image(), stack.shape).copy()
            self._held_action = opening[-1]
            self._episode_frames = len(opening)
        return self._stack, {"lives": self.ale.lives(), "frames": len(opening)}

    def _opening_actions(self) -> list[int]:
        noop, noop_max = self.emulator.noop, self._play.noop_max
        noops = [noop] * int(self.np_random.integers(1, noop_max + 1)) if noop_max else []
        if self._play.fire_on_reset and self._fire is not None:
            return noops + [self._fire] * self._frame_skip
        return noops

    def restore(
        self, state: bytes, stack: np.ndarray, held_action: int
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Begin an episode at a saved moment. Returns what `reset` does."""
        self.emulator.restore(state)
        self._stack = stack.copy()
        self._held_action = held_action
        self._episode_frames = 0
        self._draw_noise()
        return self._stack, {"lives": self.ale.lives(), "frames": 0}

    def save(self) -> tuple[bytes, np.ndarray, int]:
        """The present moment, as `restore` takes it."""
        return self.emulator.save(), self._stack, self._held_action

    def snapshot(self) -> tuple[bytes, bytes, int]:
        """As `save`, in a few kilobytes, and for `resume`."""
        return self.emulator.pack(), lz4.block.compress(self._stack), self._held_action

    def resume(self, snapshot: tuple[bytes, bytes, int]) -> tuple[np.ndarray, dict[str, Any]]:
        state, pixels, held_action = snapshot
        stack = np.frombuffer(lz4.block.decompress(pixels), np.uint8).reshape(self._stack.shape)
        return self.restore(self.emulator.expand(state), stack, held_action)

    def idle_remainder(self, frames: int) -> tuple[int, float]:
        emulator, remainder = self.emulator, frames % self._frame_skip
        if remainder:
            self._held_action = emulator.noop
        return remainder, sum(emulator.hold(emulator.noop, remainder))

    def _draw_noise(self) -> None:
        """Decide how the next action will be disturbed."""
        play, random = self._play, self.np_random
        if play.sticky:
            self._sticky_frames = random.geometric(1 - play.sticky) - 1
        if play.epsilon:
            action = int(random.integers(self._action_count))
            self._random_action = action if random.random() < play.epsilon else None

    def emulate(self, action: int) -> None:
        """Do the emulator's part of `step(action)` ahead of it.

        ALE pushes Python out of the processor's caches. Emulating all of a process's games first
        lets the rest of their steps run warm.
        """
        emulator, skip = self.emulator, self._frame_skip
        ale, commands = emulator.ale, emulator.commands
        held, reward = self._held_action, 0
        for frame in range(skip):
            if frame == self._sticky_frames:
                chosen = action if self._random_action is None else self._random_action
                held = self._to_emulator[chosen]
            reward += ale.act(commands[held])
            if ale.game_over():
                break
            if frame == skip - 2:
                self._screens.keep()
        if reward < emulator.lowest_reward:
            reward += emulator.counter_size
        if reward > 0 and is_overtime(emulator.game, emulator.ram()):
            reward = 0  # an agent that was paid would learn to cause the bug
        self._screens.image(self._image)
        self._held_action, self._step_frames, self._emulated = held, frame + 1, (action, reward)

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self._emulated is None:
            self.emulate(action)
        assert self._emulated is not None
        (played, reward), self._emulated = self._emulated, None
        if played != action:
            raise UserError("A wrapper changed an action after it was emulated. Remove it.")
        self._draw_noise()
        self._episode_frames += self._step_frames
        self._stack = np.concatenate([self._stack[1:], self._image[None]])
        game_over = self.emulator.game_over()
        room_left = self._episode_frames + self._frame_skip <= self._play.max_episode_frames
        info = {"lives": self.emulator.lives(), "frames": self._step_frames}
        return self._stack, float(reward), game_over, not (game_over or room_left), info

    def render(self) -> Any:
        """The screen of the last frame played; a restore does not redraw it."""
        return self.emulator.screen()
