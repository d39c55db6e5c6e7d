"""Where episodes start, and how they are judged against the demo."""
