"""NumPy, Embree and Cycles let go of Python's lock, so threads share out their work."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
_MOST_THREADS = 16  # each holds a batch's arrays, so more would trade memory for speed


def in_threads(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Results in the items' order. They must not depend on each other."""
    if len(items := list(items)) < 2:
        return list(map(work, items))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        return list(pool.map(work, items))


def ahead(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Results in order, each made in a thread while the last is used and the next item is made."""
    with ThreadPoolExecutor(1) as pool:
        waiting = []
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) == 2:
                yield waiting.pop(0).result()
        while waiting:
            yield waiting.pop().result()
