"""How to translate."""

from typing import Any, Self

from pydantic import Field, model_validator

from payoff.settings import Settings


class SearchOptions(Settings):
    beam: int | None = Field(None, ge=1, le=1000)
    """Beam size; 1 is greedy. The model's own if unset."""
    length_penalty: float = Field(1.0, ge=0)
    """Finished hypotheses are ranked by log-probability / length to this power."""
    n_best: int = Field(1, ge=1, le=1000)
    """Translations to return for each line."""
    samples: int | None = Field(None, ge=1, le=1000)
    """Draw this many samples in place of a beam search."""
    temperature: float = Field(1.0, gt=0)
    """Sampling divides the logits by this."""
    seed: int = Field(1, ge=0)
    """Seeds the sampling."""
    mbr: Any = None
    """A metric: choose the candidate that agrees best with the others (minimum Bayes risk)."""
    batch_size: int | None = Field(None, ge=1)
    """Sentences a batch; by their lengths if unset. It changes speed and memory only."""
    split: bool = True
    """Translate each sentence of a line on its own."""
    details: bool = False
    """Also find each token's score and attention."""

    @model_validator(mode="after")
    def _enough_candidates(self) -> Self:
        if self.samples and self.beam:
            raise ValueError("choose either a beam or samples")
        if self.n_best > (self.samples or self.beam or self.n_best):
            raise ValueError(f"{self.n_best} best translations need a beam, or samples, of at least that many")
        return self
