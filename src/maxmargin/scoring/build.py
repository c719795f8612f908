"""From a solver's coefficients on some features to a scoring tree, and back to the weights."""

from collections.abc import Sequence

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, squared_norms
from maxmargin.kernels.features import FeatureMap, GraphMap, LandmarkMap, LinearMap
from maxmargin.kernels.views import View
from maxmargin.scoring.nodes import (
    Affine,
    Chain,
    KernelValues,
    NearestLandmarks,
    Node,
    Select,
    Shift,
    Sum,
)


def chain(*nodes: Node) -> Node:
    """Return the nodes one after another, with no chain inside the chain."""
    flat = [step for node in nodes for step in steps_of(node)]
    return flat[0] if len(flat) == 1 else Chain(flat)


def on_columns(columns: IntArray | None, node: Node) -> Node:
    """Return a node that reads only some columns. None is all of them."""
    return node if columns is None else chain(Select(columns), node)


def plus(node: Node, constants: FloatArray) -> Node:
    """Return a node whose scores are higher by one constant for each column."""
    *head, last = steps_of(node) or [Chain()]
    if isinstance(last, Shift):  # So a tree does not grow with each update.
        return chain(*head, Shift(last.origin - constants))
    return chain(node, Shift(-constants))


def centre_scores(centres: FloatArray) -> Affine:
    """Return minus half the squared distance to each centre, up to a constant for each row."""
    return Affine(np.ascontiguousarray(centres.T), -squared_norms(centres) / 2)


def linear_scores(
    features: FeatureMap, coef: FloatArray, intercept: FloatArray | None = None
) -> Node:
    """Return `features @ coef + intercept`, for `coef` of shape (n_features, n_out)."""
    constant = np.zeros(coef.shape[1]) if intercept is None else intercept
    match features:
        case LinearMap(origin):
            return chain(Chain() if origin is None else Shift(origin), Affine(coef, constant))
        case LandmarkMap(kernel, landmarks, whitening):
            weights = coef if whitening is None else whitening @ coef
            return chain(KernelValues(kernel, landmarks), Affine(weights, constant))
        case GraphMap():
            return chain(NearestLandmarks(features), Affine(coef, constant))
    raise TypeError(f"No node computes the features of a {type(features).__name__}.")


def sum_over_views(
    views: Sequence[View], terms: Sequence[tuple[FeatureMap, FloatArray]], intercept: FloatArray
) -> Node:
    """Return the intercept plus each view's `features @ coef`."""
    nodes = [
        on_columns(view.columns, linear_scores(*term, None if place else intercept))
        for place, (view, term) in enumerate(zip(views, terms, strict=True))
    ]
    return nodes[0] if len(nodes) == 1 else Sum(nodes)


def first_affine(tree: Node, n_columns: int) -> Affine | None:
    """Return the weights that a tree puts on the input's own columns, if it starts with those."""
    match steps_of(tree):
        case [Affine() as first, *_]:
            return first
        case [Select(columns), Affine(weights, intercept), *_]:
            widened = np.zeros((n_columns, len(intercept)))
            np.add.at(widened, columns, weights)
            return Affine(widened, intercept)
    return None


def steps_of(node: Node) -> Sequence[Node]:
    """Return the nodes that a tree applies one after another."""
    return node.nodes if isinstance(node, Chain) else [node]
