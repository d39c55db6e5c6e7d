"""The search outside Atari, with cells made from an environment's observations."""
