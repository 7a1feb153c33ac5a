"""Models of the transformers library, behind payoff's model interface."""
