"""Figures of clusters."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import linalg, sparse, spatial
from sklearn.decomposition import TruncatedSVD
from sklearn.manifold import TSNE
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize
from sklearn.utils import check_array

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, dense, mean_operator
from maxmargin.plot.axes import (
    MOST_NUMBERED,
    OUTLIER_COLOUR,
    Axes,
    get_axes,
    label_box,
    literal,
    thin,
)
from maxmargin.table.results.profiles import compare_clusters

_FEWEST_EMBEDDED, _MOST_EMBEDDED = 50, 1500  # rows; t-SNE takes some seconds for the most
_LOST_NEIGHBORS = 0.03  # the share that the plane may give to other clusters


def cluster_map(X: Matrix, labels: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw the rows in two dimensions, coloured by cluster. The label -1 is black.

    Wider rows are projected onto the plane in which the clusters' centres spread most. If that
    mixes clusters that are apart, t-SNE places up to 1500 rows by their neighbours instead.
    """
    names, codes = np.unique(np.asarray(labels), return_inverse=True)
    colours, shown = _colours(names), thin(len(codes))
    rows, codes = check_array(X, accept_sparse="csr")[shown], codes[shown]
    points = dense(rows) if rows.shape[1] == 2 else _project(rows, codes, len(names))
    if rows.shape[1] > 2 and len(codes) >= _FEWEST_EMBEDDED:
        points, kept = _unfold(rows, points, codes)
        codes = codes[kept]
    ax = get_axes(ax)
    ax.scatter(*points.T, c=colours[codes], s=9, alpha=0.6, linewidths=0)
    drawn = np.unique(codes[colours[codes] != OUTLIER_COLOUR])
    for code in drawn if len(names) <= MOST_NUMBERED else []:
        own = points[codes == code][:300]
        middle = own[spatial.distance.cdist(own, own).sum(axis=1).argmin()]
        box = label_box(str(colours[code]))
        ax.text(*middle, literal(names[code]), ha="center", va="center", size=10, bbox=box)
    ax.set(xticks=[], yticks=[])
    return ax


def _unfold(rows: Matrix, plane: FloatArray, codes: IntArray) -> tuple[FloatArray, IntArray]:
    """Return the points to draw and their rows: the plane's, unless it mixes the clusters."""
    kept = np.random.default_rng(0).permutation(len(codes))[:_MOST_EMBEDDED]
    points, own = rows[kept], codes[kept]
    if sparse.issparse(rows) and rows.shape[1] > 100:  # Short texts share too few words to compare.
        points = normalize(
            TruncatedSVD(min(50, len(kept)), random_state=0).fit(rows).transform(points)
        )
    points = dense(points)
    whole, flat = (
        np.mean(own[NearestNeighbors(n_neighbors=5).fit(each).kneighbors()[1]] == own[:, None])
        for each in (points, plane[kept])
    )
    if flat >= whole - _LOST_NEIGHBORS:
        return plane, np.arange(len(codes))
    embedding = TSNE(perplexity=min(30, len(kept) / 5), max_iter=500, random_state=0)
    return embedding.fit_transform(points), kept


def _colours(names: NDArray[Any]) -> NDArray[np.str_]:
    is_cluster = np.array([name not in (-1, "-1") for name in names.tolist()])
    colours = [f"C{place % 10}" for place in np.cumsum(is_cluster) - 1]
    return np.where(is_cluster, colours, OUTLIER_COLOUR)


def _project(rows: Matrix, codes: IntArray, k: int) -> FloatArray:
    if rows.shape[1] == 1:
        return np.column_stack([dense(rows), np.random.default_rng(0).random(len(codes))])
    centres = dense(mean_operator(codes, np.ones(len(codes)), k) @ rows)[np.unique(codes)]
    directions = linalg.svd(centres - centres.mean(axis=0), full_matrices=False)[2]
    axes = directions[: min(len(centres) - 1, 2)]
    points = rows @ axes.T
    if len(axes) < 2:  # Fill up with the directions in which the rows themselves spread.
        rest = TruncatedSVD(min(10, rows.shape[1] - 1), random_state=0).fit_transform(rows)
        known = np.column_stack([points, np.ones(len(codes))])
        rest -= known @ linalg.lstsq(known, rest)[0]
        points = np.column_stack([points, linalg.svd(rest, full_matrices=False)[0]])
    return np.asarray(points[:, :2])


def cluster_sizes(labels: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw the number of rows in each cluster."""
    names, sizes = np.unique(np.asarray(labels), return_counts=True)
    ax = get_axes(ax)
    ax.bar(list(map(literal, names)), sizes, color=_colours(names))
    ax.set(xlabel="Cluster", ylabel="Rows")
    return ax


def cluster_traits(
    X: Matrix, labels: ArrayLike, names: Any = None, *, most: int = 15, ax: Axes | None = None
) -> Axes:
    """Draw how far each cluster's mean lies from the other rows', in the most telling columns."""
    clusters, codes = np.unique(np.asarray(labels), return_inverse=True)
    names = getattr(X, "columns", []) if names is None else names
    effects = compare_clusters(check_array(X, accept_sparse="csr"), codes)[2]
    shown = np.argsort(-np.abs(effects).max(axis=0), kind="stable")[:most]
    ax = get_axes(ax)
    image = ax.imshow(effects[:, shown].T, cmap="RdBu_r", vmin=-3, vmax=3, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="Standard deviations")
    ax.set_xticks(range(len(clusters)), list(map(literal, clusters)))
    ax.set_yticks(
        range(len(shown)), [literal(names[i] if len(names) else i) for i in shown.tolist()]
    )
    ax.set_xlabel("Cluster")
    return ax
