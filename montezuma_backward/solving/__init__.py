"""`solve`: search and training in turn, from a game's name to an agent."""
