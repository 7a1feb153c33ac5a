"""The `tokenizer` section of the configuration."""

import hashlib
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from payoff.errors import PayoffError
from payoff.settings import Settings


class TokenizerSettings(Settings):
    name: Literal["sentencepiece", "moses", "segmented", "huggingface"] = "sentencepiece"
    """`sentencepiece` is lossless, `moses` is Moses with BPE, `segmented` only splits at spaces.
    `huggingface` is a pretrained model's own."""
    joint: bool = True
    """One vocabulary for both languages."""
    source_vocab_size: int | None = Field(None, gt=0)
    """With `joint: false`, a cap on the source vocabulary in place of `vocab_size`."""
    target_vocab_size: int | None = Field(None, gt=0)
    """With `joint: false`, a cap on the target vocabulary in place of `vocab_size`."""
    merges: int | None = Field(None, ge=0)
    """For `moses`: the most BPE merges. By default as many as fit the vocabulary, or all of `codes`."""
    joint_bpe: bool = False
    """For `moses`: learn one set of merges from both languages even with `joint: false`."""
    codes: list[str] = Field([], max_length=2)
    """For `moses`: subword-nmt codes to use instead of learning: one file, or the source's and target's."""
    normalize: bool = True
    """For `moses`: normalise punctuation."""
    truecase: bool = True
    """For `moses`: give the first word of a sentence its usual case, and capitalise it on output."""

    @field_validator("codes", mode="before")
    @classmethod
    def _one_path_or_several(cls, value: Any) -> Any:
        paths = value if isinstance(value, list | tuple) else [value]
        return [str(path) if isinstance(path, Path) else path for path in paths if path is not None]

    @model_validator(mode="after")
    def _refuse_settings_without_effect(self) -> Self:
        for key in ("merges", "joint_bpe", "codes", "normalize", "truecase"):
            if self.name != "moses" and getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"tokenizer.{key} applies only to the moses tokenizer, not to {self.name}")
        if self.joint and (self.source_vocab_size or self.target_vocab_size):
            raise ValueError("a vocabulary size for one side needs tokenizer.joint=false")
        return self

    def caps(self, vocab_size: int) -> tuple[int, int]:
        """The largest source and target vocabularies allowed."""
        return self.source_vocab_size or vocab_size, self.target_vocab_size or vocab_size

    def read_codes(self) -> list[tuple[str, bytes]]:
        """The path and content of each codes file."""
        try:
            return [(path, Path(path).expanduser().read_bytes()) for path in self.codes]
        except OSError as error:
            raise PayoffError(f"Can't read the BPE codes {error.filename}: {error.strerror}.") from error

    def cache_key(self) -> str:
        """Changes with any setting, and with what the codes files hold rather than where they are."""
        checksums = [hashlib.sha256(content).hexdigest() for _, content in self.read_codes()]
        return self.model_copy(update={"codes": checksums}).model_dump_json()
