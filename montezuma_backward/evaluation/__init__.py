"""Scoring an agent from power-on."""
