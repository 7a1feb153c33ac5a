"""Measuring a model on held-out data, by translating it as a user would."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from payoff.data import Pair
from payoff.errors import PayoffError
from payoff.metrics import Metric, Segments
from payoff.metrics.bleu import Bleu, word_precision
from payoff.metrics.mix import Mix
from payoff.models.storage import Decoding, TrainedModel
from payoff.objectives.rewarding import segments_of
from payoff.progress import activity
from payoff.search.rules import Rule
from payoff.search.translation import Translation
from payoff.search.translator import MAX_SCORED_TOKENS, Translator
from payoff.training.guard import Figures
from payoff.training.ranks import Ranks


class Validator:
    """The first corpus selects the model; the others are only watched. A selector of None is perplexity."""

    def __init__(
        self, corpora: list[list[Pair]], selector: Metric | None, reward: Metric | None, language: str, ranks: Ranks
    ) -> None:
        self.corpora, self.selector, self.reward, self.ranks = corpora, selector, reward, ranks
        self.bleu = Bleu(language)
        if corpora[0][0].target is None and (selector is None or selector.needs_references):
            raise PayoffError(
                f"Selecting by {selector.name if selector else 'perplexity'} needs references, and the first "
                "validation corpus has none. Give --valid a corpus with both languages."
            )

    def __call__(
        self, trained: TrainedModel, rule: Rule, beams: Sequence[int], most_pairs: int | None = None
    ) -> tuple[Figures, Decoding]:
        """The figures, under the beam size that does best on the first corpus, and that way of decoding."""
        with trained.model.without_dropout():
            first = self.corpora[0][:most_pairs]
            trials = [(self._measure(trained, Decoding(rule.name, beam), first), beam) for beam in beams]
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
        with activity(lambda: f"Validating on {len(pairs):,} pairs: {translator.sentences_done:,} sentences so far"):
            found = self.ranks.shared_out(translator.search, [pair.source for pair in pairs])
        with activity("Scoring the validation"):
            return self._score(trained, [own[0] for own in found], pairs)

    def _score(self, trained: TrainedModel, best: list[Translation], pairs: list[Pair]) -> Figures:
        figures = {}
        if all(pair.target is not None for pair in pairs):
            log_prob, tokens = np.sum(self.ranks.shared_out(partial(_log_probs, trained), pairs), axis=0)
            figures["valid_perplexity"] = math.exp(min(-log_prob / max(tokens, 1), 100))
            if self.selector is None:
                figures["valid_score"] = figures["valid_perplexity"]
        return self.ranks.by_leader(lambda: self._judge(best, pairs, figures))

    def _judge(self, best: list[Translation], pairs: list[Pair], known: Figures) -> Figures:
        texts = [translation.text for translation in best]
        segments = segments_of(texts, pairs)
        figures = (self._against_references(segments) if segments.references else {}) | known
        reward, selector = (
            own if own and (segments.references or not own.needs_references) else None
            for own in (self.reward, self.selector)
        )
        if reward:
            score, figures["valid_reward"], parts = _rewarded(reward, segments, with_score=reward is selector)
            figures |= {f"valid_reward[{name}]": mean for name, mean in parts.items()}
        if selector and selector is reward:
            figures["valid_score"] = score
        elif isinstance(selector, Mix):
            figures["valid_score"], _, parts = _rewarded(selector, segments, with_score=True)
            figures |= {f"valid_score[{name}]": mean for name, mean in parts.items()}
        elif selector:
            figures["valid_score"] = selector.score(segments)
        return figures | {
            "valid_length_ratio": sum(map(len, texts)) / sum(len(pair.target or pair.source) for pair in pairs),
            "valid_distinct": len(set(texts)) / len({pair.source for pair in pairs}),
            "valid_copies": sum(t == p.source != p.target for t, p in zip(texts, pairs, strict=True)) / len(pairs),
            "valid_cut": sum(translation.cut for translation in best) / len(pairs),
        }

    def _against_references(self, segments: Segments) -> Figures:
        statistics = self.bleu.statistics(segments).sum(0)
        return {"valid_bleu": float(self.bleu.aggregate(statistics)), "valid_precision": word_precision(statistics)}


def _rewarded(metric: Metric, segments: Segments, with_score: bool) -> tuple[float, float, Figures]:
    """The score, the mean reward and that of each part of a mix, from one pass, since a user's metric may be slow."""
    if isinstance(metric, Mix):
        rewards, parts = metric.rewards_and_parts(segments)
        return float(rewards.mean()), float(rewards.mean()), {name: float(own.mean()) for name, own in parts.items()}
    score, rewards = metric.score_and_rewards(segments) if with_score else (math.nan, metric.rewards(segments))
    return score, float(rewards.mean()), {}


def _log_probs(trained: TrainedModel, pairs: Sequence[Pair]) -> list[tuple[float, int]]:
    """Each reference's log-probability and tokens; both are 0 for one that is too long to score."""
    tokenizer = trained.blueprint.tokenizer
    sources, targets = [pair.source for pair in pairs], [pair.target or "" for pair in pairs]
    lengths = zip(map(len, tokenizer.encode_source(sources)), map(len, tokenizer.encode_target(targets)), strict=True)
    rows = {row: target + 1 for row, (source, target) in enumerate(lengths) if max(source, target) < MAX_SCORED_TOKENS}
    scorer = Translator([TrainedModel(trained.blueprint, trained.model)])
    scores = iter(scorer.score([sources[row] for row in rows], [targets[row] for row in rows]) if rows else ())
    return [(next(scores), rows[row]) if row in rows else (0.0, 0) for row in range(len(pairs))]
