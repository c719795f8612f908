"""Many pairing heaps in two arrays, for compiled loops. Lists of lists take far longer to compile.

An entry is a position in those arrays, and is in at most one heap. A heap goes by its top entry,
which has the least key, and the lowest position among equals. An empty heap is -1.
"""

from typing import NamedTuple

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.base.compiled import helper

_CHILD, _NEXT, _PREVIOUS = range(3)  # The previous entry of a first child is its parent.


class Heaps(NamedTuple):
    """At first, each entry is a heap of its own."""

    keys: FloatArray  # (n_entries,)
    links: IntArray  # (n_entries, 3)

    @classmethod
    def of(cls, n_entries: int) -> "Heaps":
        return cls(np.empty(n_entries), np.full((n_entries, 3), -1, np.int32))


@helper
def meld(keys: FloatArray, links: IntArray, a: int, b: int) -> int:
    """Return the heap of both heaps' entries."""
    if a < 0 or b < 0:
        return a + b + 1
    top, below = (b, a) if keys[b] < keys[a] or (keys[b] == keys[a] and b < a) else (a, b)
    first = links[top, _CHILD]
    links[below, _NEXT], links[below, _PREVIOUS], links[top, _CHILD] = first, top, below
    if first >= 0:
        links[first, _PREVIOUS] = below
    return top


@helper
def remove(keys: FloatArray, links: IntArray, heap: int, entry: int) -> int:
    """Return the heap without one of its entries."""
    if entry != heap:
        previous, following = links[entry, _PREVIOUS], links[entry, _NEXT]
        links[previous, _CHILD if links[previous, _CHILD] == entry else _NEXT] = following
        if following >= 0:
            links[following, _PREVIOUS] = previous
    # The children are melded in pairs, and the pairs from the last to the first.
    child, pairs, rest = _link(links, entry, _CHILD), -1, -1
    links[entry, _CHILD] = -1
    while child >= 0:
        other = _link(links, child, _NEXT)
        after = _link(links, other, _NEXT) if other >= 0 else other
        pair = meld(keys, links, child, other)
        links[pair, _NEXT], pairs, child = pairs, pair, after
    while pairs >= 0:
        after = _link(links, pairs, _NEXT)
        rest, pairs = meld(keys, links, rest, pairs), after
    return rest if entry == heap else meld(keys, links, heap, rest)


@helper
def _link(links: IntArray, entry: int, kind: int) -> int:
    """Read a link. Adding 0 makes it 64-bit in Numba, which then compiles `meld` only once."""
    return int(links[entry, kind] + 0)
