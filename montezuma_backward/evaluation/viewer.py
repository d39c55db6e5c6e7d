"""Show an agent's play in a window, at the game's own speed."""

from typing import Any

import gymnasium as gym
import numpy as np
import pygame

from montezuma_backward.envs.simulator import Simulator
from montezuma_backward.envs.tasks.pictures import picture

_SIZE = (840, 630)


class Viewer(gym.Wrapper[Any, Any, Any, Any]):
    """Once the user has closed the window, it shows and delays nothing."""

    def __init__(self, env: gym.Env[Any, Any], simulator: Simulator) -> None:
        super().__init__(env)
        self._fps = simulator.frames_per_second(env)[0]
        self._clock, self._score = pygame.time.Clock(), 0.0

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        self._score += float(result[1])
        if pygame.display.get_init() and (screen := picture(self.env)) is not None:
            self._show(screen)
        return result

    def _show(self, screen: np.ndarray) -> None:
        window = pygame.display.get_surface() or pygame.display.set_mode(_SIZE, pygame.RESIZABLE)
        surface = pygame.surfarray.make_surface(screen.swapaxes(0, 1))
        window.blit(pygame.transform.scale(surface, window.size), (0, 0))
        pygame.display.set_caption(f"Score {self._score:,.10g}")
        pygame.display.flip()
        self._clock.tick(self._fps)
        for event in pygame.event.get():
            if event.type == pygame.QUIT or getattr(event, "key", None) == pygame.K_ESCAPE:
                pygame.display.quit()
