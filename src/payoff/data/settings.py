"""The `data` section of the configuration."""

from typing import Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from payoff.settings import Settings


class DataSettings(Settings):
    encoding: str = "utf-8"
    """The encoding of those text files that are not Unicode. TMX and XLIFF files declare their own."""

    source_column: PositiveInt | str | None = None
    """The column, key or language tag of the source text; a column also by its number from 1. Found if unset."""

    target_column: PositiveInt | str | None = None
    """That of the target text."""

    header: NonNegativeInt | None = None
    """The line of a table's header, or 0 if it has none. Found if unset."""

    sheet: PositiveInt | str | None = None
    """The sheet of a workbook, by its name or its number from 1. Needed only if several hold tables."""

    separator: str | None = Field(None, pattern=r'^[^"\r\n]$')
    """The character between the cells of a table. Found from the first rows if unset."""

    quoted: bool | None = None
    """Whether double quotes in a table are quoting (as in CSV) or text (as in TSV). Found if unset."""

    unfinished: bool = False
    """Also read the XLIFF segments whose state says that they are new, drafts or unreviewed suggestions."""

    check_languages: bool = True
    """Tell a table's sides by their text, and refuse a side that is plainly in another language."""

    check_alignment: bool = True
    """Refuse a corpus whose sides have drifted apart."""

    min_length: PositiveInt = 1
    """Training pairs with fewer tokens on either side are dropped."""

    max_length: PositiveInt = 200
    """Training pairs with more tokens on either side are dropped."""

    max_words: PositiveInt | None = None
    """Training pairs with more words, counted before subword splitting, on either side are dropped."""

    max_ratio: float | None = Field(None, ge=1)
    """Training pairs in which one side has over this many times the other's words are dropped."""

    holdout: PositiveInt | None = None
    """How many pairs to hold out when no validation corpus is given; at most a twentieth of the data. By default
    1000, of which [a short run validates on fewer](training.md#validation)."""

    @property
    def columns(self) -> tuple[int | str | None, int | str | None]:
        return self.source_column, self.target_column

    @model_validator(mode="after")
    def _lengths_are_ordered(self) -> Self:
        if self.min_length > self.max_length:
            raise ValueError("data.min_length is above data.max_length")
        return self
