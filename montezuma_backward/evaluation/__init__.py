"""Scoring an agent from the game's start."""
