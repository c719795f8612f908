"""A decision tree on some questions, pruned by cost and complexity to a few leaves."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from maxmargin.base.arrays import BoolArray, IntArray
from maxmargin.table.explain.conditions import Condition
from maxmargin.table.explain.questions import Question

Leaf: TypeAlias = tuple[int, list[Condition]]  # its cluster, and the conditions on the way to it

_DEPTH = 7  # The limit is higher for many clusters.
_LEAST_GAIN = 0.01  # of a mean cluster's rows, that a further leaf must set right


def grow_leaves(
    questions: list[Question], labels: IntArray, rows: IntArray, most: int, seed: int
) -> list[Leaf]:
    """Return up to `most` leaves of a tree that learns the labels of these rows.

    The tree sees each value's rank, which its float32 holds exactly.
    """
    ranks = np.empty((len(rows), len(questions)), np.float32, order="F")
    for column, question in zip(ranks.T, questions, strict=True):
        column[:] = np.unique(question.values[rows], return_inverse=True)[1]
    k = len(np.unique(labels))
    depth = max(_DEPTH, k.bit_length() + 4)
    from sklearn.tree import DecisionTreeClassifier  # It would slow the start of every command.

    model = DecisionTreeClassifier(max_leaf_nodes=8 * most, max_depth=depth, random_state=seed)
    tree = model.fit(ranks, labels[rows]).tree_
    errors = tree.n_node_samples * (1 - tree.value[:, 0].max(axis=1))
    price = max(_LEAST_GAIN * len(rows) / k, 0.5)
    while (is_split := _prune(tree, errors, price)).sum() >= most:
        price *= 1.05

    def leaves(node: int, own: IntArray, path: list[Condition]) -> Iterator[Leaf]:
        if not is_split[node]:
            yield int(model.classes_[tree.value[node, 0].argmax()]), path
            return
        question = questions[tree.feature[node]]
        is_left = ranks[own, tree.feature[node]] <= tree.threshold[node]
        values = question.values[rows[own]]
        left, right = question.split(float(values[is_left].max()), float(values[~is_left].min()))
        yield from leaves(tree.children_left[node], own[is_left], [*path, left])
        yield from leaves(tree.children_right[node], own[~is_left], [*path, right])

    return list(leaves(0, np.arange(len(rows)), []))


def _prune(tree: Any, errors: Any, price: float) -> BoolArray:
    """Mark the splits of the subtree with the least errors + price × leaves."""
    costs, is_split = errors + price, np.zeros(tree.node_count, bool)
    inner = np.flatnonzero(tree.children_left >= 0)  # A child comes after its parent.
    children = np.column_stack([tree.children_left, tree.children_right])
    for node in inner[::-1]:
        is_split[node] = (below := costs[children[node]].sum()) < costs[node]
        costs[node] = min(costs[node], below)
    for node in inner:
        is_split[children[node]] &= is_split[node]
    return is_split
