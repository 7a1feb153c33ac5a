"""Where a run stands. With the tensors, it is all that a checkpoint holds: randomness follows from the step."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class RunState:
    step: int = 0
    epoch: int = 0
    batch: int = 0
    """Updates made within the epoch."""
    train_seconds: float = 0.0
    target_tokens: int = 0
    source_sentences: int = 0
    skipped_in_a_row: int = 0

    validated_step: int = -1
    validated_progress: float = 0.0
    validated_seconds: float = 0.0
    """The training time at the last validation."""
    validation_seconds: float = 0.0
    """How long that validation took."""
    valid_pairs: int | None = None
    """How many of the held-out pairs it validates on, if not all."""
    validated_figures: dict[str, float] = field(default_factory=dict)
    validated_decoding: dict[str, Any] = field(default_factory=dict)
    start: dict[str, float] | None = None
    """The validation figures of the model that the run started from."""
    best: dict[str, float] | None = None
    best_step: int = -1

    stalls: int = 0
    """Validations since the best."""
    halvings: int = 0
    collapse: str | None = None

    log_bytes: int = 0
    """The length of `metrics.jsonl`; later lines are dropped on resuming, since they will be written again."""
    sums: dict[str, list[float]] = field(default_factory=dict)
    examples: dict[str, Any] | None = None
