"""The `training` section of the configuration."""

from typing import Annotated, Literal

from pydantic import Field

from payoff.settings import Settings

_Decay = Annotated[float, Field(ge=0, lt=1)]


class TrainingSettings(Settings):
    optimizer: Literal["soap", "adam", "relative"] | None = None
    """`soap` is Adam in the eigenbasis of each inner matrix's gradients. It learns more from each batch, and is the
    default. For Hugging Face models that is `relative`: Adam, with each matrix's rate in proportion to its size."""
    init: Literal["random", "cooccurrence"] = "random"
    """How a preset's weights start. With `cooccurrence`, [a word starts near its translation](training.md#models)."""
    lora: int | None = Field(None, ge=1, le=1024)
    """Freeze the starting model, and train updates of this rank to its inner matrices."""
    learning_rate: float | None = Field(None, gt=0, le=1)
    """The peak rate. By default the objective's own, or the preset's, or 3e-4 for a trained model.
    [Pretrained models and LoRA](pretrained.md#learning-rates) have their own."""
    embedding_rate: float = Field(1.0, gt=0, le=100)
    """The embeddings and the output layer learn at this multiple of the rate."""
    schedule: Literal["fitted", "constant"] = "fitted"
    """`fitted` warms up, then falls to 0 as the budget ends; without one, it halves when validation stalls."""
    warmup: float = Field(0.1, ge=0, lt=1)
    """The share of the budget spent warming up, which takes at most `warmup_steps`."""
    decay: float | None = Field(None, gt=0, le=1)
    """The share of the budget over which the rate falls. By default all that follows `warmup`."""
    warmup_steps: int | None = Field(None, ge=0)
    """The longest warm-up: by default 4000 updates with a budget and 200 without."""
    dropout_epochs: float = Field(0.0, ge=0)
    """Dropout rises from 0 to the model's rates over this many epochs, since pairs seen once can't be overfitted."""
    betas: tuple[_Decay, _Decay] = (0.9, 0.98)
    """Adam's decay rates."""
    weight_decay: float = Field(0.0, ge=0)
    """Decoupled weight decay on matrices."""
    precision: Literal["auto", "float32", "bfloat16", "int16"] = "auto"
    """That of the matrix products. `auto` is `bfloat16` on a GPU that has it, and [`int16`](training.md#precision)
    on a CPU that multiplies integers faster. Weights, log-probabilities and rewards are always in float32."""
    clip: float | None = Field(1.0, gt=0)
    """The largest gradient norm; null for no clipping."""
    accumulate: int = Field(1, ge=1)
    """Batches whose gradients make one update."""
    sort_window: int = Field(20, ge=1)
    """Pairs are grouped by length within this many batches' worth of shuffled data."""
    chunk_tokens: int | None = Field(None, ge=1)
    """The most tokens held for a backward pass: by default 4096 on a CPU and 32768 on a GPU. Lower it
    to save memory; the update stays the same."""
    valid_steps: int | None = Field(None, ge=1)
    """Updates between validations. By default a fifth of the budget or, without one, an epoch but at
    least 100 updates; and never over 5000. A budget in minutes [spaces slow ones further](training.md#validation)."""
    patience: int | None = Field(None, ge=1)
    """Stop after this many validations without a better model. By default 5 without a budget, and never with one."""
    checkpoint_steps: int = Field(500, ge=1)
    """Updates between checkpoints. There is also one at every validation, and on SIGTERM or Ctrl-C."""
    snapshots: int = Field(3, ge=0)
    """How many of the last validated weights to keep for `payoff average`."""
    log_steps: int = Field(50, ge=1)
    """Updates between lines of `metrics.jsonl`."""
    tensorboard: bool = False
    """Also log to the run's `tensorboard` folder."""
