"""Gymnasium environments other than Atari's."""
