"""What a run stores: checkpoints, their older formats, and the run folder."""
