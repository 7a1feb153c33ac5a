"""Runs any objective over a batch, adding its gradient to the parameters in bounded memory.

The loss is differentiated first, on detached scores. That gives every token its weight, after which
the candidates can be back-propagated in any chunks, each with the output layer fused.
"""

from typing import Any

import numpy as np
import torch

from payoff.data.batching import Batch
from payoff.objectives.base import Loss, Objective
from payoff.ops.output import Scores
from payoff.ragged import runs_within

# A search holds only keys and values, a small part of what a backward pass holds for each token.
_SEARCH_TOKENS_PER_CHUNK_TOKEN = 8


def accumulate_gradient(objective: Objective[Any, Any], batch: Batch) -> Loss:
    """The batch's loss, whose total's gradient has been added to every `.grad`."""
    lengths = np.maximum(batch.lengths, batch.data.source_lengths[batch.ids])
    costs = lengths * max(1, objective.width / _SEARCH_TOKENS_PER_CHUNK_TOKEN)
    chunk_tokens = objective.task.chunk_tokens
    if objective.searches:
        costs = np.maximum(costs, chunk_tokens * objective.width / objective.task.model.most_decoder_rows)
    parts = runs_within(np.arange(len(batch)), np.ceil(costs).astype(int), chunk_tokens)
    losses = [_accumulate_part(objective, batch.part(rows)) for rows in parts]
    return Loss(torch.stack([loss.total for loss in losses]).sum(), sum(loss.size for loss in losses))


def _accumulate_part(objective: Objective[Any, Any], batch: Batch) -> Loss:
    model, scorer = objective.task.model, objective.scorer
    model.train(objective.dropout)
    encoded = model.memory_of(batch.sources)
    memory = encoded.detached()
    with torch.no_grad(), model.without_dropout():
        clean = model.memory_of(batch.sources) if objective.dropout and objective.searches else memory
        candidates = objective.propose(batch, clean)
    scored = memory, candidates.tokens, candidates.source, candidates.labels

    known = None if objective.dropout else candidates.scores
    if known is None and objective.linear:
        priors = 0 if scorer.priors is None else len(scorer.priors)
        scores = Scores.zeros(len(candidates.tokens.values), priors, model.output.weight)
    elif known is None:
        # The backward pass then draws the same dropout masks again.
        with torch.random.fork_rng([model.device] if model.device.type == "cuda" else []):
            scores = known = scorer(*scored)
    else:
        scores = known
    leaves = Scores(*(part.detach().requires_grad_() for part in scores))
    loss = objective.loss(candidates, leaves)
    loss.total.backward()
    weights = Scores(*(torch.zeros_like(part) if part.grad is None else part.grad for part in leaves))

    found = scorer(*scored, weights)
    reached = [
        (part, leaf.grad) for part, leaf in zip(encoded.parts, memory.parts, strict=True) if leaf.grad is not None
    ]
    if reached:
        torch.autograd.backward([part for part, _ in reached], [grad for _, grad in reached])
    with torch.no_grad():
        return Loss(loss.total.detach(), loss.size) if known else objective.loss(candidates, found)
