"""What payoff records of a pretrained model. Nothing here imports transformers."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import Field

from payoff.models.base import Model, ModelSettings
from payoff.settings import Settings

T5_TYPES = ("t5", "mt5")
_BYTES_A_SUBWORD = 6


class Frame(Settings):
    """What surrounds a sentence's own tokens, in the library's ids."""

    before_source: list[int]
    after_source: list[int]
    prompt: list[int] = Field(min_length=1)
    """The decoder reads these before it writes: its start token, and then any forced language tag."""

    def around(self, source: Iterable[int]) -> list[int]:
        return [*self.before_source, *source, *self.after_source]


class Architecture(Settings):
    config: dict[str, Any]
    ties: dict[str, str]
    """For each parameter that is another under a second name, the first name."""
    head: str
    """The module that makes the logits."""
    driver: Literal["flat", "cached", "uncached"]
    """`flat` runs its layers on prefix trees; the others call its own forward pass."""
    frame: Frame
    end: int
    pad: int | None
    reads_bytes: bool = False
    """Its tokens are bytes, as ByT5's are."""


class PretrainedSettings(ModelSettings):
    architecture: Literal["huggingface"] = "huggingface"
    prefix: str | None = None
    """Text to put before every source, in place of the task prefix or tag that `langs` picks."""
    dropout: float = Field(ge=0, lt=1)
    """By default the model's own."""
    library: Architecture

    @property
    def tokens_a_subword(self) -> int:
        return _BYTES_A_SUBWORD if self.library.reads_bytes else 1

    def for_users(self) -> dict[str, Any]:
        return self.model_dump(exclude={"library"})

    @classmethod
    def tuning_defaults(cls, adapted: bool) -> dict[str, Any]:
        # The eigenbases of SOAP take too much time and memory at these sizes.
        return (
            {"learning_rate": 4e-4, "optimizer": "adam"}
            if adapted
            else {"learning_rate": 1e-4, "optimizer": "relative"}
        )

    def _model_class(self) -> type[Model]:
        from payoff.models.pretrained.model import Pretrained

        return Pretrained
