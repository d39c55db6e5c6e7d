"""The hidden state that a recurrent policy would have had on reaching a frame of the demo."""

import numpy as np
import torch
from torch import Tensor

from montezuma_backward.envs.replay import Replay
from montezuma_backward.ppo.networks import Policy


class Warmup:
    """Runs the policy over the demo's cached images. No frame is emulated for it."""

    def __init__(self, policy: Policy, replay: Replay, warmup_frames: int) -> None:
        self._policy, self._replay = policy, replay
        self._steps = warmup_frames // replay.frames_per_step if policy.gru else 0
        self._features: dict[int, Tensor] = {}
        self._hidden: dict[int, Tensor] = {}

    def forget(self) -> None:
        """Call when the weights change."""
        self._features.clear()
        self._hidden.clear()

    @torch.no_grad()
    def hidden_at(self, start_frame: int) -> Tensor:
        if start_frame not in self._hidden:
            policy, step = self._policy, self._replay.frames_per_step
            frames = range(max(start_frame - self._steps * step, 0), start_frame, step)
            if missing := [frame for frame in frames if frame not in self._features]:
                features = policy.encode(policy.pack(self._replay.observations(np.array(missing))))
                self._features.update(zip(missing, features, strict=True))
            hidden = torch.zeros(policy.hidden_units, device=policy.device)
            for frame in frames:
                hidden = policy.advance(self._features[frame], hidden)
            self._hidden[start_frame] = hidden
        return self._hidden[start_frame]
