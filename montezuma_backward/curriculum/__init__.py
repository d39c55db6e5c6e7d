"""Where episodes start, and how that place moves."""
