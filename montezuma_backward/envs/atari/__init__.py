"""All that knows ALE."""

from montezuma_backward.envs.atari.steps import AtariSteps

__all__ = ["AtariSteps"]
