"""The neighbour graph of the sampled rows, and the normalised cut of a labelling on it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, indicators, scale_rows
from maxmargin.base.threads import shared_property
from maxmargin.cluster.tuning import TUNING
from maxmargin.kernels.neighbors import Neighbors

_FEW_MOVED = 0.04  # of the rows. If more move, most rows have a neighbour among them.


class _Reach(NamedTuple):
    """Each row's total of links to its own cluster, and a list of its totals to any others."""

    own: FloatArray
    rows: IntArray
    clusters: IntArray
    totals: FloatArray


@dataclass(frozen=True)
class Graph:
    """Symmetric links between rows. Each row spends its weight on links to its neighbours."""

    links: Matrix  # (n_rows, n_rows), CSR, with nothing on the diagonal

    @classmethod
    def of(cls, neighbors: Neighbors, shares: FloatArray) -> "Graph":
        """Weigh each link by exp(-(d - d₁) / σ), as UMAP does. d₁ is the nearest row's distance."""
        indices, distances = neighbors.indices, np.sqrt(neighbors.distances)
        beyond = distances - distances[:, :1]
        width = TUNING.link_width * beyond[:, : TUNING.near_neighbors].mean(axis=1, keepdims=True)
        width = np.maximum(width, TUNING.least_link_width * beyond.mean(axis=1, keepdims=True))
        strengths = np.exp(-beyond / np.where(width > 0, width, 1.0))
        n_rows, count = indices.shape
        values = strengths * (shares / strengths.sum(axis=1))[:, None]
        starts = np.arange(0, values.size + 1, count, dtype=np.int32)
        directed = sparse.csr_array((values.ravel(), indices.flatten(), starts), (n_rows, n_rows))
        return cls(sparse.csr_array(directed + directed.T))

    @classmethod
    def of_links(cls, links: Matrix, shares: FloatArray) -> "Graph":
        """Make given links symmetric. A row that has none gets a faint one to the best linked."""
        links = scale_rows(links - sparse.diags_array(links.diagonal()), shares)
        links = links / (2 * links.sum() or 1.0)
        degrees = links.sum(axis=0) + links.sum(axis=1)
        lone = np.flatnonzero(degrees <= 0).astype(np.int32)
        hubs = np.full(len(lone), degrees.argmax(), np.int32)
        links = links + sparse.csr_array((1e-9 * shares[lone], (lone, hubs)), links.shape)
        return cls(sparse.csr_array(links + links.T))

    @shared_property
    def degrees(self) -> FloatArray:
        return np.asarray(self.links @ np.ones(self.links.shape[1]))

    @shared_property
    def walk(self) -> Matrix:
        """The chances that a random walk steps from each row to each other."""
        walk = self.links.copy()
        walk.data /= np.repeat(self.degrees, np.diff(walk.indptr))
        return walk

    @shared_property
    def _pairs(self) -> tuple[IntArray, IntArray, FloatArray]:
        """The two rows and the weight of each link, listed once."""
        links = self.links
        rows = np.repeat(np.arange(links.shape[0]), np.diff(links.indptr))
        once = np.flatnonzero(rows < links.indices)
        return rows[once], links.indices[once].astype(np.intp), links.data[once]

    def between(self, labels: IntArray, k: int) -> FloatArray:
        """Return the (k, k) totals of the links between clusters, and within each."""
        (first, second, weights), labels = self._pairs, labels.astype(np.intp)
        totals = np.bincount((k * labels)[first] + labels[second], weights, k**2).reshape(k, k)
        return np.asarray(totals + totals.T, np.float64)

    def cut(self, labels: IntArray, k: int) -> float:
        """Return the normalised cut: 0 if no link joins two clusters, and 1 for arbitrary ones.

        It adds up the share of each cluster's links that leave it. That is the share of the
        cluster that lies inside the margin.
        """
        first, second, weights = self._pairs
        own, volumes = labels[first], np.bincount(labels, self.degrees, k)
        inside = 2 * np.bincount(own, weights * (own == labels[second]), k)
        kept = inside / np.where(volumes > 0, volumes, 1.0)
        return max(float(k - kept.sum()), 0.0) / max(k - 1, 1)

    def smooth(self, points: FloatArray, steps: int) -> FloatArray:
        """Replace each row by the weighted mean of its neighbours, `steps` times."""
        walk, rough = self.walk.astype(np.float32), points.astype(np.float32)
        for _ in range(steps):
            rough = walk @ rough
        return rough.astype(np.float64)

    def visit(self, starts: FloatArray, steps: int) -> FloatArray:
        """Return how often walks from each column's rows visit each row, for the row's weight."""
        visits = starts = starts / self.degrees[:, None]
        for _ in range(steps):
            visits = starts + (1 - 1 / steps) * (self.walk @ visits)
        return visits

    def refine(
        self, labels: IntArray, rounds: int, rng: np.random.Generator, by_modularity: bool = False
    ) -> IntArray:
        """Move rows to their neighbours' clusters while that lowers the cut, or else raises the
        modularity. No cluster is emptied.
        """
        k, n_rows = int(labels.max()) + 1, len(labels)
        reach = self._reach(labels, k)
        for n_left in range(rounds - 1, -1, -1):
            rows, targets = self._best_moves(labels, k, reach, by_modularity)
            if len(rows) == 0:
                break
            # Two neighbours that always moved together could change places for ever.
            is_moved = rng.random(len(rows)) < TUNING.moved_share
            moved = labels.copy()
            moved[rows[is_moved]] = targets[is_moved]
            is_emptied = np.bincount(labels[moved == labels], minlength=k) == 0
            labels = np.where(is_emptied[labels], labels, moved)
            if n_left:
                is_few = np.count_nonzero(is_moved) < _FEW_MOVED * n_rows
                reach = (
                    self._mend(reach, labels, k, rows[is_moved])
                    if is_few
                    else self._reach(labels, k)
                )
        return labels

    def _reach(self, labels: IntArray, k: int, some: IntArray | None = None) -> _Reach:
        """Add up the links from each row, or from only some, to each cluster."""
        totals = (self.links if some is None else self.links[some]) @ indicators(labels, k)
        rows = np.repeat(np.arange(len(labels)) if some is None else some, np.diff(totals.indptr))
        is_own = totals.indices == labels[rows]
        own = np.asarray(np.bincount(rows, totals.data * is_own, len(labels)), np.float64)
        others = np.flatnonzero(~is_own)
        return _Reach(
            own, rows[others], totals.indices[others].astype(np.intp), totals.data[others]
        )

    def _mend(self, reach: _Reach, labels: IntArray, k: int, moved: IntArray) -> _Reach:
        """Add up anew only the links of the rows that have moved, and of their neighbours."""
        is_stale = np.zeros(len(labels), bool)
        is_stale[moved] = is_stale[self.links[moved].indices] = True
        fresh, kept = self._reach(labels, k, np.flatnonzero(is_stale)), ~is_stale[reach.rows]
        others = (np.append(old[kept], new) for old, new in zip(reach[1:], fresh[1:], strict=True))
        return _Reach(np.where(is_stale, fresh.own, reach.own), *others)

    def _best_moves(
        self, labels: IntArray, k: int, reach: _Reach, by_modularity: bool
    ) -> tuple[IntArray, IntArray]:
        """Return the rows that would gain by moving alone, and where each should go."""
        (own, rows, new, links), degrees = reach, self.degrees
        inside, volumes = np.bincount(labels, own, k), np.bincount(labels, degrees, k)
        rest = np.maximum(volumes[labels] - degrees, 1e-9 * volumes[labels])  # without the row
        if by_modularity:
            gains = links - own[rows] - degrees[rows] * (volumes[new] - rest[rows]) / volumes.sum()
        else:  # These are the changes in inside / volume, of the old cluster and of the new.
            kept = inside / np.where(volumes > 0, volumes, 1.0)
            leaving, degrees = (inside[labels] - 2 * own) / rest - kept[labels], degrees[rows]
            gains = leaving[rows] + (2 * links - degrees * kept[new]) / (volumes[new] + degrees)
        good = np.flatnonzero(gains > 1e-12)
        good = good[np.argsort(-gains[good], kind="stable")]
        best = good[np.unique(rows[good], return_index=True)[1]]
        return rows[best], new[best]


def mutual_groups(neighbors: IntArray, rows: IntArray, least: int) -> list[IntArray]:
    """Return the groups of `least` or more of these rows that mutual neighbours connect.

    `neighbors` is (n_rows, count), and lists those of every row.
    """
    pairs = np.repeat(np.arange(len(rows)), neighbors.shape[1]), neighbors[rows].ravel()
    links = sparse.csr_array((np.ones(len(pairs[0])), pairs), (len(rows), len(neighbors)))[:, rows]
    labels = csgraph.connected_components(links.multiply(links.T), directed=False)[1]
    return [rows[labels == label] for label in np.flatnonzero(np.bincount(labels) >= least)]
