"""Rows that are known only by their distances, their similarities or their links.

A full matrix gives the rows coordinates, by classical scaling. A sparse one is their graph.
"""

from dataclasses import dataclass, fields, replace

import numpy as np
from scipy import sparse

from maxmargin.base.arrays import FloatArray, IntArray, Matrix
from maxmargin.cluster import recipes
from maxmargin.cluster.embedder import Embedder
from maxmargin.cluster.geometry.average_linkage import Distances, GivenDistances
from maxmargin.cluster.geometry.diffusion import fit_diffusion
from maxmargin.cluster.geometry.kernel_space import count_components
from maxmargin.cluster.pipeline import find_clusters
from maxmargin.cluster.recipes import Embedding, Recipe
from maxmargin.cluster.request import Request
from maxmargin.cluster.result import Clusters
from maxmargin.cluster.small_groups import are_small
from maxmargin.cluster.tuning import TUNING
from maxmargin.rows.sampling import Sample, draw_positions
from maxmargin.rows.sources import ArraySource, RowSource
from maxmargin.scoring.build import chain
from maxmargin.scoring.nodes import Affine, Chain, Node, Select
from maxmargin.scoring.pairwise import Links, NearestMember, Square

_LANDMARKS, _MOST_AXES = 1500, 300


def check_entries(X: Matrix, entries: str) -> None:
    """Refuse a negative entry, beyond what rounding leaves."""
    values = X.data if sparse.issparse(X) else X
    if (least := float(values.min(initial=0))) < -1e-6 * float(values.max(initial=0)):
        raise ValueError(
            f"Negative values in data: precomputed {entries} must be 0 or more, but one is "
            f"{least:g}."
        )


def find_clusters_in_matrix(source: RowSource, request: Request, entries: str) -> Clusters:
    """Cluster a square matrix of "distances" or "similarities". The result reads such rows too."""
    source = _check_matrix(source, entries)
    X, n_rows, is_distance = source.rows.X, source.n_rows, entries == "distances"
    is_graph = sparse.issparse(X) or (not is_distance and 3 * np.count_nonzero(X) < X.size)
    settings = {field.name: getattr(request.embedder, field.name) for field in fields(Embedder)}
    embedder: Embedder = _MatrixEmbedder(**settings)
    reader: Node = Chain()
    follows_distances = is_distance and not request.is_guided(source)
    if follows_distances and are_small(request.counts, n_rows, X, embedder):
        source = _with_diagonal(source) if is_graph else source
    elif is_graph:
        reader = Links(TUNING.neighbors) if is_distance else reader
        recipe = recipes.NEIGHBOR_GRAPH if is_distance else recipes.NETWORK
        embedder = _MatrixEmbedder(**settings, recipe=recipe)
        source = source.transform(lambda X: sparse.csr_array(reader(X), dtype=np.float64))
    else:
        reader = _fit_scaling(X, is_distance, request.embedder.seed)
        embedder, source = replace(request.embedder, equalize=False), source.transform(reader)
    if not embedder.has_coordinates and request.outliers:
        raise ValueError(
            "outliers needs coordinates or a full matrix, from which every row has a distance to "
            "every other. It does not apply to a graph, nor to small groups of precomputed rows."
        )
    if not embedder.has_coordinates and (embedder.sample_size or n_rows) < n_rows:
        raise ValueError(f"These {entries} are clustered whole, so sample_size does not apply.")
    return find_clusters(source, replace(request, embedder=embedder)).with_reader(reader)


def _check_matrix(source: RowSource, entries: str) -> ArraySource:
    if not isinstance(source, ArraySource):
        raise ValueError(
            f"Precomputed {entries} must be in memory, as an array or a sparse matrix."
        )
    if source.n_columns != source.n_rows:
        raise ValueError(
            f"Precomputed {entries} must be a square matrix, with a row and a column for each "
            f"item, but its shape is ({source.n_rows}, {source.n_columns})."
        )
    check_entries(X := source.rows.X, entries)
    if entries == "distances" and X.diagonal().max() > 1e-3 * X.max():
        raise ValueError(
            "Precomputed distances must be 0 on the diagonal. For similarities, use "
            'kernel="precomputed" in place of metric="precomputed".'
        )
    return source


def _with_diagonal(source: ArraySource) -> ArraySource:
    """Store each row's distance of 0 to itself, so that it is its own nearest row."""
    cells, own = source.rows.X.tocoo(), np.arange(source.n_rows, dtype=np.int32)
    pairs = np.append(cells.row, own), np.append(cells.col, own)
    X = sparse.csr_array((np.append(cells.data, 0.0 * own), pairs), cells.shape)
    return ArraySource(X, source.rows.weight, source.rows.y, n_jobs=source.n_jobs)


def _fit_scaling(X: Matrix, is_distance: bool, seed: int) -> Node:
    """Return the node that places a row by its entries for some landmarks.

    This is de Silva and Tenenbaum's landmark scaling, or for similarities kernel PCA. Euclidean
    distances give back the rows' own principal components. Negative eigenvalues are dropped.
    """
    landmarks = np.sort(draw_positions(len(X), _LANDMARKS, seed)[0])
    read = chain(Select(landmarks), Square() if is_distance else Chain())
    factor = -0.5 if is_distance else 1.0
    products = factor * np.asarray(read(X[landmarks]), np.float64)
    products = (products + products.T) / 2
    means = products.mean(axis=0)
    values, vectors = np.linalg.eigh(products - means - means[:, None] + means.mean())
    kept = np.flatnonzero(values > 1e-7 * values[-1])[::-1][:_MOST_AXES]
    axes = vectors[:, kept] / np.sqrt(values[kept]) if len(kept) else np.zeros((len(values), 1))
    axes -= axes.mean(axis=0)
    return chain(read, Affine(factor * axes, -means @ axes))


@dataclass(frozen=True)
class _MatrixEmbedder(Embedder):
    """The sample is the whole matrix in its own order, so that column i is still row i."""

    recipe: Recipe | None = None  # None where the entries are distances, to be joined directly

    @property
    def has_coordinates(self) -> bool:
        return False

    @property
    def finds_small_groups(self) -> bool:
        return self.recipe is None

    def draw(self, source: RowSource, k: int, emphasis: FloatArray | None) -> Sample:
        assert isinstance(source, ArraySource)
        if not (weight := source.rows.weights()).any():
            raise ValueError("Every sample_weight is zero. At least one weight must be above zero.")
        weight = weight.clip(1e-9 * weight.max())
        return Sample(source.rows.X, weight, np.ones(len(weight), np.intp), source.rows.y)

    def prepare(self, drawn: Sample, k: int) -> Sample:
        return drawn

    def embed(self, sample: Sample, k: int) -> Embedding:
        assert self.recipe is not None
        tree = fit_diffusion(sample.X, sample.shares, min(count_components(k), 100), self.seed)
        return Embedding(tree, self.recipe)

    def count_kept(self, sample: Sample, recipe: Recipe, k: int) -> int:
        return len(sample)

    def distances(self, sample: Sample, threshold: float | None) -> Distances:
        return GivenDistances(sample.X, threshold)

    def distances_from(self, rows: Matrix, some: IntArray) -> FloatArray:
        if not sparse.issparse(rows):
            return np.asarray(rows[some])
        cells = rows[some].tocoo()
        distances = np.full(cells.shape, float(rows.max()))
        distances[cells.row, cells.col], distances[np.arange(len(some)), some] = cells.data, 0.0
        return distances

    def nearest_member(self, sample: Sample, labels: IntArray) -> Node:
        return NearestMember(labels)
