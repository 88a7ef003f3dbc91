"""Groups sequences so that little work goes on padding."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def padded_batches(rows: Iterable[T], length: Callable[[T], int], budget: int) -> Iterator[list[T]]:
    """Longest first, so that a shortage of memory shows at once. A row over the budget goes alone."""
    batch: list[T] = []
    for row in sorted(rows, key=length, reverse=True):
        if batch and ((len(batch) + 1) * length(batch[0]) > budget or 2 * length(row) < length(batch[0])):
            yield batch
            batch = []
        batch.append(row)
    if batch:
        yield batch
