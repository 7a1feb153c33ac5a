"""A stream of any length, in blocks of bounded memory."""

from collections.abc import Callable, Iterable, Iterator


def in_blocks[T](
    items: Iterable[T], length: Callable[[T], int], most_items: int, most_length: int
) -> Iterator[list[T]]:
    """A block ends with the item that takes it to either limit."""
    block: list[T] = []
    total = 0
    for item in items:
        block.append(item)
        total += length(item)
        if len(block) == most_items or total > most_length:
            yield block
            block, total = [], 0
    if block:
        yield block
