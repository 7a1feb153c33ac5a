"""From candidates' tokens to their rewards, by way of plain text."""

from collections.abc import Sequence

import numpy as np

from payoff.data import Pair
from payoff.data.batching import Batch
from payoff.data.pair import columns_of
from payoff.metrics import Metric, Segments
from payoff.metrics.mix import rewards_and_parts
from payoff.objectives.tally import Tally
from payoff.ragged import Array, Ragged
from payoff.text import Tokenizer

_EXAMPLES = 4


def segments_of(hypotheses: list[str], pairs: Sequence[Pair]) -> Segments:
    """Each hypothesis with its pair's source, reference and other columns."""
    references = [[pair.target] for pair in pairs if pair.target is not None]
    return Segments(
        hypotheses,
        references if len(references) == len(pairs) else None,
        [pair.source for pair in pairs],
        columns_of(pairs),
    )


class Rewarder:
    def __init__(self, metric: Metric, tokenizer: Tokenizer, tally: Tally) -> None:
        self.metric, self.tokenizer, self.tally = metric, tokenizer, tally

    def __call__(self, batch: Batch, tokens: Ragged, source: Array) -> Array:
        """[C] rewards for candidates of every source of the batch. Each distinct text is scored once."""
        numbers: dict[tuple[int, str], int] = {}
        keys = zip(source.tolist(), self.tokenizer.decode(tokens.tolist()), strict=True)
        distinct = [numbers.setdefault(key, len(numbers)) for key in keys]
        segments = segments_of([text for _, text in numbers], [batch.pairs[row] for row, _ in numbers])
        own, parts = rewards_and_parts(self.metric, segments)
        rewards = own[distinct]

        counts = np.bincount(source)
        means = np.bincount(source, rewards) / counts
        spreads = np.sqrt(np.bincount(source, (rewards - means[source]) ** 2) / counts)
        self.tally.add("reward", means.sum(), len(batch))
        for name, part in parts.items():
            self.tally.add(f"reward[{name}]", (np.bincount(source, part[distinct]) / counts).sum(), len(batch))
        self.tally.add("reward_spread", spreads.sum(), len(batch))
        self.tally.add("distinct_samples", len(numbers), len(batch))
        self.tally.add("length_ratio", (np.bincount(source, tokens.lengths) / counts).sum(), batch.lengths.sum())
        ranked = sorted(((own[number], text) for (row, text), number in numbers.items() if row == 0), reverse=True)
        shown = np.unique(np.linspace(0, len(ranked) - 1, _EXAMPLES).round().astype(int))
        self.tally.examples = {
            "source": batch.pairs[0].source,
            "candidates": [{"text": ranked[place][1], "reward": float(ranked[place][0])} for place in shown],
        }
        return rewards

    def of_references(self, batch: Batch) -> Array:
        return self.metric.rewards(segments_of([pair.target or "" for pair in batch.pairs], batch.pairs))

    def shortfalls(self, pairs: Sequence[Pair], spans: Ragged, reference_spans: Ragged) -> Array:
        """What each span loses against the reference's: 1 - reward, where the reward is bounded."""
        texts, references = (self.tokenizer.decode(side.tolist()) for side in (spans, reference_spans))
        pairs = [pair._replace(target=text) for pair, text in zip(pairs, references, strict=True)]
        rewards, parts = rewards_and_parts(self.metric, segments_of(texts, pairs))
        self.tally.add("reward", rewards.sum(), len(rewards))
        for name, part in parts.items():
            self.tally.add(f"reward[{name}]", part.sum(), len(part))
        if np.isfinite(self.metric.range).all():
            return 1 - rewards
        return np.maximum(self.metric.rewards(segments_of(references, pairs)) - rewards, 0)
