"""Translation models, and how they are stored."""
