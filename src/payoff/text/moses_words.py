"""Moses tokenisation of batches, in worker processes when a batch is large."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from payoff.languages import base_language
from payoff.text.cores import cores_for

if TYPE_CHECKING:
    from payoff.text.moses_rules import MosesRules

LINES_PER_WORKER = 2000
MOST_WORKERS = 4  # Each holds its own cache, and with more the rest of the pipeline can't keep up.


@cache
def rules_for(language: str) -> "MosesRules":
    from payoff.text.moses_rules import MosesRules

    return MosesRules(base_language(language))


def tokenize_lines(lines: Sequence[str], language: str, normalize: bool) -> list[str]:
    if cores_for(len(lines), LINES_PER_WORKER) == 1:
        return _tokenize_here(lines, language, normalize)
    # joblib's workers neither fork this process, which may hold torch's threads, nor import its
    # `__main__`. They outlive the call, and so do their caches, as long as their number stays the same.
    from joblib import Parallel, cpu_count, delayed

    workers = min(cpu_count(), MOST_WORKERS)
    share = -(-len(lines) // workers)
    parts = Parallel(workers, backend="loky")(
        delayed(_tokenize_here)(lines[start : start + share], language, normalize)
        for start in range(0, len(lines), share)
    )
    return [line for part in parts for line in part]


def _tokenize_here(lines: Sequence[str], language: str, normalize: bool) -> list[str]:
    rules = rules_for(language)
    return list(map(rules.tokenize, map(rules.normalize, lines) if normalize else lines))
