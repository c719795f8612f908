"""Places in a plane or on a globe, and which of them are adjacent: the Delaunay graph."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse, spatial
from scipy.sparse import csgraph

from maxmargin.base.arrays import BoolArray, FloatArray, IntArray, Matrix

# Two places are firmly adjacent if the angles that face their link add up to less than this. From
# 180° they are not adjacent at all, so a link near that depends on the map's projection.
_FIRM_ANGLES = np.radians(150)
_LONG_SHARE = 0.01  # of the links: the longest, which count as firm
_CORNERS = 10.0 * np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])  # Even a line then has triangles.
_OFF_SURFACE = 1e-4  # of the places' extent, which allows for float32


@dataclass(frozen=True)
class Places:
    """Sites, and the rows that lie at each. Equal rows share a site."""

    flat: FloatArray  # (n_sites, 2); from -1 to 1. A globe is projected stereographically.
    sites: IntArray  # (n_rows,); the site of each row

    @classmethod
    def of(cls, X: FloatArray) -> "Places | None":
        """Return None unless rows of up to three columns lie in a plane or on a sphere."""
        distinct, sites = np.unique(np.asarray(X, np.float64) + 0.0, axis=0, return_inverse=True)
        flat = _flatten(_normalise(distinct))
        return None if flat is None else cls(_normalise(flat), sites.ravel())

    def jittered(self) -> "Places":
        """Give each row a site of its own. Equal rows move apart a little, and stay adjacent."""
        gaps = spatial.KDTree(self.flat).query(self.flat, [2])[0].clip(max=1.0)
        steps = np.random.default_rng(0).uniform(-0.01, 0.01, (len(self.sites), 2))
        is_shared = np.bincount(self.sites)[self.sites, None] > 1
        flat = self.flat[self.sites] + steps * gaps[self.sites] * is_shared
        return Places(flat, np.arange(len(flat)))

    @cached_property
    def _links(self) -> Matrix:
        """Each link holds the sum of the angles that face it."""
        n_sites, points = len(self.flat), np.vstack([self.flat, _CORNERS])
        mesh = spatial.Delaunay(points)
        facing, a, b = (np.roll(mesh.simplices, turn, axis=1).ravel() for turn in range(3))
        plane = points[:, 0] + 1j * points[:, 1]
        angles = np.abs(np.angle((plane[a] - plane[facing]) / (plane[b] - plane[facing])))
        # A site that rounding cannot tell from another is linked to that one.
        a, b = np.append(a, mesh.coplanar[:, 0]), np.append(b, mesh.coplanar[:, 2])
        angles = np.append(angles, np.zeros(len(mesh.coplanar))) + 1e-9
        links = sparse.csr_array((angles, (a, b)), (len(points),) * 2)
        return sparse.csr_array(links + links.T)[:n_sites, :n_sites]

    @cached_property
    def graph(self) -> Matrix:
        """Which sites are adjacent, as a symmetric sparse matrix."""
        return (self._links > 0).astype(np.float64)

    @cached_property
    def firm_graph(self) -> Matrix:
        """The firm links, the longest, and as many others as keep the graph in one piece.

        The links from a far island are all nearly parallel, so few of them are firm.
        """
        tree = sparse.csr_array(csgraph.minimum_spanning_tree(self._links))
        firm = self._links.tocoo(copy=True)
        lengths = np.linalg.norm(self.flat[firm.row] - self.flat[firm.col], axis=1)
        is_long = lengths > np.quantile(np.append(lengths, 0), 1 - _LONG_SHARE)
        firm.data = 1.0 * ((firm.data < _FIRM_ANGLES) | is_long)
        return ((firm.tocsr() + tree + tree.T) > 0).astype(np.float64)

    def on_borders(self, labels: IntArray) -> BoolArray:
        """Mark the sites that have a neighbour with another label."""
        links = self.graph.tocoo()
        return np.bincount(links.row, labels[links.row] != labels[links.col], len(labels)) > 0


def find_detached(graph: Matrix, labels: IntArray, weights: FloatArray) -> BoolArray:
    """Mark the sites outside the heaviest piece of their group."""
    links = graph.tocoo()
    is_inside = labels[links.row] == labels[links.col]
    inside = sparse.csr_array(
        (links.data[is_inside], (links.row[is_inside], links.col[is_inside])), graph.shape
    )
    pieces = csgraph.connected_components(inside, directed=False)[1]
    order = np.lexsort((pieces, -np.bincount(pieces, weights)[pieces], labels))
    heaviest = pieces[order[np.unique(labels[order], return_index=True)[1]]]
    return np.asarray(~np.isin(pieces, heaviest))


def _normalise(points: FloatArray) -> FloatArray:
    points = points - (points.min(axis=0) + points.max(axis=0)) / 2
    return np.asarray(points / (np.abs(points).max() or 1.0))


def _flatten(points: FloatArray) -> FloatArray | None:
    """Return a plane as it is, and a sphere's stereographic map from the far side of its points."""
    if points.shape[1] < 3:
        return np.pad(points, ((0, 0), (0, 2 - points.shape[1])))
    centred = points - points.mean(axis=0)
    rotated = centred @ np.linalg.eigh(centred.T @ centred)[1]
    if np.abs(rotated[:, 0]).max() < _OFF_SURFACE:
        return np.asarray(rotated[:, 1:])
    terms = np.column_stack([2 * centred, np.ones(len(points))])
    outward = centred - np.linalg.lstsq(terms, (centred**2).sum(axis=1), rcond=None)[0][:3]
    if np.ptp(radii := np.linalg.norm(outward, axis=1)) > _OFF_SURFACE:
        return None
    outward /= radii[:, None]
    # The pole is the direction, of many, that is furthest from every place.
    trials = np.vstack([-outward.sum(axis=0), np.random.default_rng(0).normal(size=(50, 3))])
    trials /= np.linalg.norm(trials, axis=1, keepdims=True).clip(1e-300)
    pole = min(trials[trials.any(axis=1)], key=lambda trial: (outward @ trial).max())
    axes = np.linalg.svd(pole[None])[2][1:]
    return np.asarray(outward @ axes.T / (1 - outward @ pole)[:, None])
