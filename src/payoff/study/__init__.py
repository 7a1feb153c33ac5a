"""Studies: many runs of several arms, and what they show."""
