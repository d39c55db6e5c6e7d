"""One run: its config, its parts, and the loop over them."""
