"""Processes, signals, MPI and files: the plumbing under every command."""
