"""Greedy merging of small pieces into clusters, by one of three linkages."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import sparse

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, squared_distances

_LOOKS = 16  # pieces that seek a partner in one call, which costs little more than for one


class Join(NamedTuple):
    """One step of a hierarchy. The piece that is kept then stands for both."""

    kept: int
    gone: int
    cost: float


class Linkage(ABC):
    """What is known of some pieces, from which the cost of joining any two follows."""

    sizes: FloatArray  # (n_pieces,); positive

    @abstractmethod
    def costs(self, pieces: IntArray) -> FloatArray:
        """Return the cost of joining each of these pieces to each piece."""

    @abstractmethod
    def join(self, kept: int, gone: int) -> None:
        """Make `kept` stand for both pieces."""

    def merge(self, count: int) -> IntArray:
        """Join the cheapest pair until `count` groups are left. Return each piece's group."""
        n_pieces = len(self.sizes)
        return groups_after(islice(self.joins(), max(n_pieces - count, 0)), n_pieces)

    def joins(self) -> Iterator[Join]:
        """Join the cheapest pair again and again, and yield each.

        Each pair is seen by whichever of the two looked last. A piece whose partner has changed
        keeps its old cost as a lower bound, so it need not look again until that is the least.
        """
        n_pieces = len(self.sizes)
        partners, least = np.zeros(n_pieces, np.intp), np.full(n_pieces, -np.inf)
        is_stale, is_gone = np.ones(n_pieces, bool), np.zeros(n_pieces, bool)
        for _ in range(n_pieces - 1):
            while is_stale[kept := int(least.argmin())]:
                stale = np.flatnonzero(is_stale)
                some = stale[np.argsort(least[stale], kind="stable")[:_LOOKS]]
                costs = np.where(is_gone, np.inf, self.costs(some))
                costs[np.arange(len(some)), some] = np.inf
                partners[some], least[some] = costs.argmin(axis=1), costs.min(axis=1)
                is_stale[some] = False
            gone = int(partners[kept])
            self.join(kept, gone)
            yield Join(kept, gone, float(least[kept]))
            is_gone[gone], least[gone], least[kept] = True, np.inf, -np.inf
            is_stale = (is_stale | (partners == kept) | (partners == gone)) & ~is_gone


def groups_after(joins: Iterable[Join], n_pieces: int) -> IntArray:
    """Return each piece's group after some joins, numbered without a gap."""
    groups = np.arange(n_pieces)
    for kept, gone, _ in joins:
        groups[groups == gone] = kept
    return np.unique(groups, return_inverse=True)[1]


class WardLinkage(Linkage):
    """The rise in the sum of squares."""

    def __init__(self, centres: FloatArray, sizes: FloatArray) -> None:
        self.centres, self.sizes = centres.copy(), sizes.copy()

    def costs(self, pieces: IntArray) -> FloatArray:
        squares = squared_distances(self.centres[pieces], self.centres)
        return squares / (1 / self.sizes[pieces, None] + 1 / self.sizes)

    def join(self, kept: int, gone: int) -> None:
        self.sizes[kept] += self.sizes[gone]
        step = self.centres[gone] - self.centres[kept]
        self.centres[kept] += self.sizes[gone] / self.sizes[kept] * step


class GraphLinkage(Linkage):
    """A linkage of the total links between pieces. Their sizes are their volumes."""

    def __init__(self, links: Matrix) -> None:
        self.links: FloatArray = links.toarray() if sparse.issparse(links) else links.copy()
        self.sizes = self.links.sum(axis=1)

    def join(self, kept: int, gone: int) -> None:
        self.sizes[kept] += self.sizes[gone]
        self.links[kept] += self.links[gone]
        self.links[:, kept] += self.links[:, gone]


class AverageLinkage(GraphLinkage):
    """The strongest mean link goes first. Of pieces with no link at all, the smallest do."""

    def costs(self, pieces: IntArray) -> FloatArray:
        return -(self.links[pieces] + 1e-12) / (self.sizes[pieces, None] * self.sizes)


class CutLinkage(GraphLinkage):
    """The change in the normalised cut."""

    def costs(self, pieces: IntArray) -> FloatArray:
        inside, sizes = self.links.diagonal(), self.sizes
        joined = inside[pieces, None] + inside + 2 * self.links[pieces]
        kept = inside / sizes
        return np.asarray(kept[pieces, None] + kept - joined / (sizes[pieces, None] + sizes))
