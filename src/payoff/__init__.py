"""Train translation models on the score that their users care about."""
