"""Running means for the log."""

from typing import Any


class Tally:
    def __init__(self) -> None:
        self.sums: dict[str, list[float]] = {}
        self.examples: dict[str, Any] | None = None
        """One source's latest candidates with their rewards."""

    def add(self, name: str, total: Any, count: Any) -> None:
        sums = self.sums.setdefault(name, [0.0, 0.0])
        sums[0] += float(total)
        sums[1] += float(count)

    def add_all(self, sums: dict[str, list[float]]) -> None:
        for name, (total, count) in sums.items():
            self.add(name, total, count)

    def move_to(self, other: "Tally") -> None:
        other.add_all(self.sums)
        other.examples = self.examples or other.examples
        self.sums = {}

    def take_means(self) -> dict[str, float]:
        means = {name: total / count for name, (total, count) in self.sums.items() if count}
        self.sums = {}
        return means
