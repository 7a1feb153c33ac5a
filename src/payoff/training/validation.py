"""Measuring a model on held-out data, by translating it as a user would."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from payoff.data import Pair
from payoff.errors import PayoffError
from payoff.metrics import Metric, create_metric
from payoff.models.storage import Decoding, TrainedModel
from payoff.objectives.rewarding import segments_of
from payoff.search.rules import Rule
from payoff.search.translation import Translation
from payoff.search.translator import MAX_SCORED_TOKENS, Translator
from payoff.training.ranks import Ranks

Figures = dict[str, float]


class Validator:
    """The first corpus selects the model; the others are only watched. A selector of None is perplexity."""

    def __init__(
        self, corpora: list[list[Pair]], selector: Metric | None, reward: Metric | None, language: str, ranks: Ranks
    ) -> None:
        self.corpora, self.selector, self.reward, self.ranks = corpora, selector, reward, ranks
        self.bleu = create_metric("bleu", language)
        if corpora[0][0].target is None and (selector is None or selector.needs_references):
            raise PayoffError(
                f"Selecting by {selector.name if selector else 'perplexity'} needs references, and the first "
                "validation corpus has none. Give --valid a corpus with both languages."
            )

    def __call__(self, trained: TrainedModel, rule: Rule, beams: Sequence[int]) -> tuple[Figures, Decoding]:
        """The figures, under the beam size that does best on the first corpus, and that way of decoding."""
        with trained.model.without_dropout():
            trials = [(self._measure(trained, Decoding(rule.name, beam), self.corpora[0]), beam) for beam in beams]
            figures, beam = max(trials, key=lambda trial: self.merit(trial[0]))
            decoding = Decoding(rule.name, beam)
            if len(beams) > 1:
                figures["valid_beam"] = beam
            for number, corpus in enumerate(self.corpora[1:], start=2):
                watched = self._measure(trained, decoding, corpus)
                figures |= {name.replace("valid", f"valid{number}", 1): value for name, value in watched.items()}
        return figures, decoding

    def merit(self, figures: Figures) -> float:
        """Higher is better."""
        return figures["valid_score"] * (1 if self.selector and self.selector.higher_is_better else -1)

    def _measure(self, trained: TrainedModel, decoding: Decoding, pairs: list[Pair]) -> Figures:
        translator = Translator([TrainedModel(trained.blueprint, trained.model, decoding)])
        found = self.ranks.shared_out(translator.search, [pair.source for pair in pairs])
        figures = {}
        if all(pair.target is not None for pair in pairs):
            log_prob, tokens = np.sum(self.ranks.shared_out(partial(_log_probs, trained), pairs), axis=0)
            figures["valid_perplexity"] = math.exp(min(-log_prob / max(tokens, 1), 100))
            if self.selector is None:
                figures["valid_score"] = figures["valid_perplexity"]
        return self.ranks.by_leader(lambda: self._judge([own[0] for own in found], pairs, figures))

    def _judge(self, best: list[Translation], pairs: list[Pair], known: Figures) -> Figures:
        texts = [translation.text for translation in best]
        segments = segments_of(texts, pairs)
        figures = ({"valid_bleu": self.bleu.score(segments)} if segments.references else {}) | known
        reward, selector = (
            own if own and (segments.references or not own.needs_references) else None
            for own in (self.reward, self.selector)
        )
        if reward and reward is selector:
            figures["valid_score"], rewards = reward.score_and_rewards(segments)
            figures["valid_reward"] = float(rewards.mean())
        else:
            figures |= {"valid_reward": float(reward.rewards(segments).mean())} if reward else {}
            figures |= {"valid_score": selector.score(segments)} if selector else {}
        return figures | {
            "valid_length_ratio": sum(map(len, texts)) / sum(len(pair.target or pair.source) for pair in pairs),
            "valid_distinct": len(set(texts)) / len({pair.source for pair in pairs}),
            "valid_copies": sum(t == p.source != p.target for t, p in zip(texts, pairs, strict=True)) / len(pairs),
            "valid_cut": sum(translation.cut for translation in best) / len(pairs),
        }


def _log_probs(trained: TrainedModel, pairs: Sequence[Pair]) -> list[tuple[float, int]]:
    """Each reference's log-probability and tokens; both are 0 for one that is too long to score."""
    tokenizer = trained.blueprint.tokenizer
    sources, targets = [pair.source for pair in pairs], [pair.target or "" for pair in pairs]
    lengths = zip(map(len, tokenizer.encode_source(sources)), map(len, tokenizer.encode_target(targets)), strict=True)
    rows = {row: target + 1 for row, (source, target) in enumerate(lengths) if max(source, target) < MAX_SCORED_TOKENS}
    scorer = Translator([TrainedModel(trained.blueprint, trained.model)])
    scores = iter(scorer.score([sources[row] for row in rows], [targets[row] for row in rows]) if rows else ())
    return [(next(scores), rows[row]) if row in rows else (0.0, 0) for row in range(len(pairs))]


def collapse(start: Figures, now: Figures) -> str | None:
    """What has gone badly wrong since step 0, if anything."""

    def change(name: str) -> str:
        return f"{start[name]:.2f} at step 0, {now[name]:.2f} now"

    before, after = start["valid_length_ratio"], now["valid_length_ratio"]
    if after < 0.6 * min(before, 1):
        return f"its translations have become too short (length ratio {change('valid_length_ratio')})"
    if after > 1.6 * max(before, 1):
        return f"its translations have become too long (length ratio {change('valid_length_ratio')})"
    if now["valid_distinct"] < 0.5 * start["valid_distinct"]:
        return f"it gives different sources the same translation (distinct share {change('valid_distinct')})"
    if now["valid_copies"] > start["valid_copies"] + 0.3:
        return f"it copies the source (copied share {change('valid_copies')})"
    # Below a few points, BLEU is too noisy for halving to mean anything.
    if start.get("valid_bleu", 0) >= 5 and now["valid_bleu"] < 0.5 * start["valid_bleu"]:
        return f"its BLEU has halved ({change('valid_bleu')})"
    return None
