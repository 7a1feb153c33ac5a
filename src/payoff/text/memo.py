"""A cache for work done once a word, where `functools.lru_cache` would cost more than the rest."""

from collections.abc import Callable

CAPACITY = 300_000


class Memo[Key, Value](dict[Key, Value]):
    """`memo[key]` is `compute(key)`. It starts afresh when full."""

    def __init__(self, compute: Callable[[Key], Value]) -> None:
        self._compute = compute

    def __missing__(self, key: Key) -> Value:
        if len(self) >= CAPACITY:
            self.clear()
        value = self[key] = self._compute(key)
        return value
