"""Coordinates for the nodes of a graph that has none: the slowest modes of a random walk."""

import numpy as np

from maxmargin.base.arrays import FloatArray, Matrix
from maxmargin.cluster.geometry.graph import Graph
from maxmargin.cluster.geometry.spectrum import orthonormal
from maxmargin.scoring.build import chain
from maxmargin.scoring.nodes import Affine, Node, Normalize

_ROUNDS, _STEPS = 5, 4  # of subspace iteration, and of the walk in each


def fit_diffusion(links: Matrix, shares: FloatArray, rank: int, seed: int) -> Node:
    """Return the node that gives a row of links the direction of its neighbours' mean mode."""
    graph = Graph.of_links(links, shares)
    roots = np.sqrt(graph.degrees / graph.degrees.sum())[:, None]
    block = np.random.default_rng(seed).standard_normal((len(shares), min(rank, len(shares))))
    for _ in range(_ROUNDS):
        block = orthonormal(block - roots * (roots.T @ block)) / roots
        for _ in range(_STEPS):  # The walk stays put at times, which damps the modes that swing.
            block = (block + 2 * (graph.walk @ block)) / 3
        block *= roots
    modes = np.c_[block / roots, np.full(len(shares), 1e-9)]
    return chain(Affine(modes, np.zeros(modes.shape[1])), Normalize())
