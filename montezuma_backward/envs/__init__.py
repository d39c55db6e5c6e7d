"""Environments. Nothing here imports torch or MPI, because workers load it."""
