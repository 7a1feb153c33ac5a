"""The `data` section of the configuration."""

from typing import Self

from pydantic import Field, PositiveInt, model_validator

from payoff.settings import Settings


class DataSettings(Settings):
    encoding: str = "utf-8"
    """The encoding of text files. TMX and XLIFF files declare their own."""

    source_column: PositiveInt | str | None = None
    """The column or key of the source text: its name, or its number from 1. Found by language if unset."""

    target_column: PositiveInt | str | None = None
    """The column or key of the target text, like `source_column`."""

    separator: str | None = Field(None, pattern=r'^[^"\r\n]$')
    """The character between the cells of a table. Found from the first rows if unset."""

    quoted: bool | None = None
    """Whether double quotes in a table are quoting (as in CSV) or text (as in TSV). Found if unset."""

    min_length: PositiveInt = 1
    """Training pairs with fewer tokens on either side are dropped."""

    max_length: PositiveInt = 200
    """Training pairs with more tokens on either side are dropped."""

    max_words: PositiveInt | None = None
    """Training pairs with more words, counted before subword splitting, on either side are dropped."""

    max_ratio: float | None = Field(None, ge=1)
    """Training pairs in which one side has over this many times the other's words are dropped."""

    holdout: PositiveInt = 1000
    """How many pairs to hold out when no validation corpus is given; at most a twentieth of the data."""

    @model_validator(mode="after")
    def _lengths_are_ordered(self) -> Self:
        if self.min_length > self.max_length:
            raise ValueError("data.min_length is above data.max_length")
        return self
