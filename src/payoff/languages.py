"""A direction of translation."""

import re
from typing import NamedTuple

from payoff.errors import PayoffError


class Langs(NamedTuple):
    source: str
    target: str

    @classmethod
    def parse(cls, text: str) -> "Langs":
        """Reads `de-en`. Codes that hold a hyphen themselves are joined by a colon: `pt-BR:en`."""
        codes = re.split("[:,]" if re.search("[:,]", text) else "-", text.strip())
        if len(codes) != 2 or not all(re.fullmatch(r"[\w-]+", code) for code in codes):
            raise PayoffError(f"Can't read the languages '{text}'. Write source-target, such as de-en or pt_BR-en.")
        return cls(*codes)

    def __str__(self) -> str:
        return (":" if "-" in self.source + self.target else "-").join(self)


def base_language(code: str) -> str:
    """`pt` for `pt_BR`, `pt-br` or `PT`."""
    return re.split("[-_]", code)[0].lower()
