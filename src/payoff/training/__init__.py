"""The training loop, and all that surrounds it: optimiser, schedule, validation and the run folder."""
