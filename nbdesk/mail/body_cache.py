"""Memoization of slow functions of a body. Spam campaigns repeat one body under different headers."""

from collections.abc import Callable
from functools import lru_cache, wraps

# Large enough for interleaved campaigns, while the cached inputs total under 8 million characters.
_CACHE_SIZE, _MAX_INPUT_LENGTH = 256, 30_000


def cache_short_inputs[S: (bytes, str), T](function: Callable[[S], T]) -> Callable[[S], T]:
    """Wrap `function` in an LRU cache that long inputs bypass. Callers must not mutate the results."""
    cached_function = lru_cache(_CACHE_SIZE)(function)

    @wraps(function)
    def call_with_cache(content: S) -> T:
        return cached_function(content) if len(content) <= _MAX_INPUT_LENGTH else function(content)

    return call_with_cache
