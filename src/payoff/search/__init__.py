"""Finding and scoring translations: one decoding loop, with beams and sampling on top of it."""
