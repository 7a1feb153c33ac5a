"""Text in, text out."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from itertools import islice
from os import PathLike
from typing import Any

import numpy as np

from payoff.data import clean_space, clean_target
from payoff.data.lines import MAX_LINE
from payoff.devices import explaining_memory, keep_freed_memory, pick_device, pick_precision
from payoff.errors import PayoffError
from payoff.metrics import Metric, create_metric
from payoff.models.origins import load_model
from payoff.models.pretrained.settings import PretrainedSettings
from payoff.models.storage import TrainedModel
from payoff.ops.products import RoundedWeights, integer_products
from payoff.ragged import Array, Ragged, offsets_of, runs_within
from payoff.search.beam import Hypothesis
from payoff.search.candidates import by_beam, by_sampling, consensus, flattened
from payoff.search.ensemble import Ensemble
from payoff.search.options import SearchOptions
from payoff.search.rules import RULES
from payoff.search.translation import Detail, Translation
from payoff.symbols import EOS
from payoff.text import join_sentences, split_sentences, split_to_fit

log = logging.getLogger(__name__)

MAX_SCORED_TOKENS = 2048
_SHORTEST_CUT = 50  # Sentences of up to this many tokens stay whole, however short the training data was.
_BATCH_TOKENS = {"cpu": 12_000, "other": 100_000}  # Source tokens × candidates.
_BLOCK_LINES = 10_000
_MBR_SAMPLES, _MBR_TEMPERATURE = 32, 0.6


class Translator:
    """A model, or an ensemble of models that share a vocabulary. `payoff.load` makes one."""

    def __init__(self, members: Sequence[TrainedModel]) -> None:
        first = members[0]
        self.models = [member.model for member in members]
        self.tokenizer, self.langs = first.blueprint.tokenizer, first.blueprint.langs
        self.rule, self.beam = RULES[first.decoding.rule], first.decoding.beam
        self._longest = max(_SHORTEST_CUT, min(member.blueprint.longest_source for member in members))
        self._rounded: RoundedWeights = {}
        self.sentences_done = 0
        """A running count, for telling progress."""
        for member in members[1:]:
            if member.blueprint.langs != self.langs:
                raise PayoffError(f"An ensemble can't mix {self.langs} with {member.blueprint.langs}.")
            if member.blueprint.tokenizer.fingerprint != self.tokenizer.fingerprint:
                raise PayoffError(
                    "The models of an ensemble need one vocabulary. Train them on the same data, "
                    "with the same vocab_size and tokenizer."
                )
            if member.decoding.rule != self.rule.name:
                raise PayoffError(
                    f"An ensemble can't mix the scoring rules {self.rule.name} and {member.decoding.rule}."
                )

    @classmethod
    def load(
        cls,
        paths: Sequence[PathLike[str] | str],
        device: str = "auto",
        langs: str | None = None,
        precision: str = "auto",
    ) -> "Translator":
        if not paths:
            raise PayoffError("Name at least one model.")
        keep_freed_memory()
        chosen, members = pick_device(device), [load_model(path, langs) for path in paths]
        picked = pick_precision(precision, chosen)
        # Unasked, a pretrained model gives just what its library does, and no model gets bfloat16's coarse scores.
        pretrained = any(isinstance(member.blueprint.settings, PretrainedSettings) for member in members)
        if precision.lower() == "auto" and (pretrained or picked == "bfloat16"):
            picked = "float32"
        for member in members:
            member.model.to(chosen).precision = picked
        return cls(members)

    def translate(self, lines: Iterable[str], **options: Any) -> list[str]:
        """One translation a line, blank for blank. The options are those of `SearchOptions`."""
        best = [candidates[0] for candidates in self.search(lines, **options)]
        if cut := sum(translation.cut for translation in best):
            log.warning("%d of %d translations reached the length limit.", cut, len(best))
        return [translation.text for translation in best]

    def search(self, lines: Iterable[str], **options: Any) -> list[list[Translation]]:
        """The `n_best` translations of each line, best first, with their scores."""
        remaining = iter(_texts(lines))
        blocks = iter(lambda: list(islice(remaining, _BLOCK_LINES)), [])
        return [found for block in self.stream(blocks, SearchOptions.parse(options)) for found in block]

    def stream(self, blocks: Iterable[list[str]], options: SearchOptions) -> Iterator[list[list[Translation]]]:
        """`search` for each block of lines as it comes. How the lines are cut up changes no result."""
        with ExitStack() as stack:
            metric = options.mbr
            if metric is not None and not isinstance(metric, Metric):
                metric = stack.enter_context(closing(create_metric(metric, self.langs.target)))
            if metric is not None and not (options.beam or options.samples):
                defaults = {"samples": max(_MBR_SAMPLES, options.n_best), "temperature": _MBR_TEMPERATURE}
                options = SearchOptions(**defaults | options.model_dump(exclude_unset=True, exclude_none=True))
            done = 0
            for block in blocks:
                parts = [self._sentences(line, done + number, options.split) for number, line in enumerate(block, 1)]
                places = [(done + line, part) for line, own in enumerate(parts) for part in range(len(own))]
                found = iter(self._search([part for own in parts for part in own], places, options, metric))
                yield [self._rejoin(list(islice(found, len(own))), options.n_best) for own in parts]
                done += len(block)

    def score(self, sources: Iterable[str], targets: Iterable[str], batch_size: int | None = None) -> list[float]:
        """The log-probability of each target, EOS included; or its raw score, if the model has such a rule."""
        source_lines, target_lines = list(map(clean_space, _texts(sources))), list(map(clean_target, _texts(targets)))
        if len(source_lines) != len(target_lines):
            raise PayoffError(f"There are {len(source_lines)} sources but {len(target_lines)} targets.")
        source_ids = Ragged.of(self.tokenizer.encode_source(source_lines)).ending_with(EOS)
        target_ids = Ragged.of(self.tokenizer.encode_target(target_lines)).ending_with(EOS)
        lengths = np.maximum(source_ids.lengths, target_ids.lengths)
        if len(lengths) and lengths.max() > MAX_SCORED_TOKENS:
            raise PayoffError(
                f"The pair that starts '{source_lines[lengths.argmax()][:40]}' has {lengths.max():,} tokens on one "
                f"side. Scoring takes at most {MAX_SCORED_TOKENS:,}: split it into sentences."
            )
        # Equal sources, as in an n-best list, are encoded once and share their targets' prefixes.
        _, firsts, owner = np.unique(np.array(source_lines, dtype=object), return_index=True, return_inverse=True)
        pairs_of = Ragged(np.argsort(owner, kind="stable"), offsets_of(np.bincount(owner)))
        scores = np.zeros(len(lengths))
        for batch in self._batches(source_ids.lengths[firsts], 3, batch_size):
            pairs = pairs_of.take(batch)
            own = target_ids.take(pairs.values)
            with self._products(), explaining_memory("Lower --batch-size."):
                ensemble = Ensemble(self.models, source_ids.take(firsts[batch]), self.rule)
                token_scores = ensemble.token_scores(own, pairs.rows)
            scores[pairs.values] = self.rule.of_sequences(token_scores, own)
        return scores.tolist()

    def _products(self) -> AbstractContextManager[None]:
        return integer_products(self.models[0].precision == "int16", self._rounded)

    def _sentences(self, line: str, number: int, split: bool) -> list[str]:
        if len(line) > MAX_LINE:
            raise PayoffError(f"Line {number} has {len(line):,} characters; the limit is {MAX_LINE:,}.")
        if not (line := clean_space(line)):
            return []

        def length(text: str) -> int:
            return len(self.tokenizer.encode_source([text])[0])

        sentences = split_sentences(line, self.langs.source) if split else [line]
        longest = self._longest if split else MAX_SCORED_TOKENS
        return [part for sentence in sentences for part in split_to_fit(sentence, length, longest)]

    def _batches(self, lengths: Array, width: int, batch_size: int | None) -> list[Array]:
        order = np.argsort(-lengths, kind="stable")
        if batch_size:
            return runs_within(order, np.ones_like(order), batch_size)
        budget = _BATCH_TOKENS["cpu" if self.models[0].device.type == "cpu" else "other"]
        shortest = -(-budget // min(model.most_decoder_rows for model in self.models))
        return runs_within(order, np.maximum(lengths[order], shortest) * max(width, 2), budget)

    def _search(
        self, sentences: list[str], places: list[tuple[int, int]], options: SearchOptions, metric: Metric | None
    ) -> list[list[Translation]]:
        sources = Ragged.of(self.tokenizer.encode_source(sentences)).ending_with(EOS)
        width = options.samples or options.beam or max(self.beam, options.n_best)
        results: list[list[Translation]] = [[] for _ in sentences]
        for batch in self._batches(sources.lengths, width, options.batch_size):
            with self._products(), explaining_memory("Lower --batch-size or the number of candidates."):
                ensemble = Ensemble(self.models, sources.take(batch), self.rule)
                if options.samples:
                    generators = [np.random.default_rng([options.seed, *places[index]]) for index in batch]
                    found = by_sampling(ensemble, generators, width, options.temperature, options.length_penalty)
                else:
                    found = by_beam(ensemble, width, options.length_penalty)
                if not all(found):
                    raise PayoffError("The model gives no finite score to any translation: its weights are damaged.")
                if metric is not None:
                    found = [self._by_consensus(own, sentences[i], metric) for i, own in zip(batch, found, strict=True)]
                found = [own[: options.n_best] for own in found]
                tokens, source = flattened(found)
                texts = iter(self.tokenizer.decode(tokens.tolist()))
                details = iter(self._details(ensemble, tokens, source)) if options.details else iter(())
            self.sentences_done += len(batch)
            for index, own in zip(batch, found, strict=True):
                results[index] = [Translation(next(texts), h.score, h.cut, list(islice(details, 1))) for h in own]
        return results

    def _by_consensus(self, found: list[Hypothesis], source: str, metric: Metric) -> list[Hypothesis]:
        texts = self.tokenizer.decode([hypothesis.tokens for hypothesis in found])
        return [found[place]._replace(score=utility) for place, utility in consensus(texts, source, metric)]

    def _details(self, ensemble: Ensemble, tokens: Ragged, source: Array) -> list[Detail]:
        scores = Ragged(ensemble.token_scores(tokens, source), tokens.offsets)
        attention = Ragged(ensemble.attention(tokens, source), tokens.offsets)
        return [
            Detail(
                self.tokenizer.source_pieces(ensemble.sources[own]),
                self.tokenizer.target_pieces(tokens[row]),
                scores[row].tolist(),
                attention[row][:, : ensemble.sources.lengths[own]],
            )
            for row, own in enumerate(source)
        ]

    def _rejoin(self, sentences: list[list[Translation]], count: int) -> list[Translation]:
        """The best ways to take one candidate for each sentence of a line."""
        if len(sentences) == 1:
            return sentences[0]
        # A choice is its score and a linked list of parts, so that long lines take linear time.
        choices: list[tuple[float, Any]] = [(0.0, None)]
        for candidates in reversed(sentences):
            longer = [(score + part.score, (part, rest)) for score, rest in choices for part in candidates]
            choices = sorted(longer, key=lambda choice: -choice[0])[:count]
        lines = []
        for score, link in choices:
            parts = []
            while link:
                part, link = link
                parts.append(part)
            text = join_sentences([part.text for part in parts], self.langs.target)
            lines.append(Translation(text, score, any(p.cut for p in parts), [d for p in parts for d in p.sentences]))
        return lines


def _texts(lines: Iterable[str]) -> Iterable[str]:
    if isinstance(lines, str):
        raise PayoffError("Pass a list of lines, not one string: [text].")
    return lines
