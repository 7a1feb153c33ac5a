"""How the model that a run kept compares with its start: the losses as plainly as the gains."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from payoff.metrics import Metric
from payoff.training.guard import Figures

_FIGURE = re.compile(r"valid(?P<corpus>\d*)_(?P<kind>score|bleu|reward)(?:\[(?P<part>.*)\])?", re.DOTALL)


class Change(NamedTuple):
    corpus: str
    figure: str
    start: float
    kept: float
    is_worse: bool

    def __str__(self) -> str:
        if self.kept == self.start:
            return f"{self.figure} stayed at {self.start:.4g}"
        moved = f"{self.figure} {'rose' if self.kept > self.start else 'fell'} from {self.start:.4g} to {self.kept:.4g}"
        return moved + (" (worse)" if self.is_worse else "")


def changes_between(start: Figures, kept: Figures, corpora: Sequence[str], selector: Metric | None) -> list[Change]:
    """On each corpus: the selecting metric, BLEU, and each part of a mix. A selector of None is perplexity."""
    selector_name = selector.name if selector else "perplexity"
    changes = {}
    for key in sorted(start.keys() & kept.keys(), key=lambda key: (not key.endswith("_score"), key)):
        if not (found := _FIGURE.fullmatch(key)) or (found["kind"] == "reward" and not found["part"]):
            continue
        is_selector = found["kind"] == "score" and not found["part"]
        figure = selector_name if is_selector else f"the part {found['part']}" if found["part"] else "bleu"
        sign = -1 if is_selector and not (selector and selector.higher_is_better) else 1
        place = int(found["corpus"] or 1) - 1
        changes[place, figure] = Change(
            corpora[place], figure, start[key], kept[key], sign * (kept[key] - start[key]) < 0
        )
    return [changes[key] for key in sorted(changes, key=lambda key: key[0])]


def described(changes: Sequence[Change]) -> list[str]:
    """A sentence for each corpus."""
    return [
        f"On {corpus}, {'; '.join(str(change) for change in changes if change.corpus == corpus)}."
        for corpus in dict.fromkeys(change.corpus for change in changes)
    ]
