"""Folds of labelled rows, in which every class has its share."""

import numpy as np

from maxmargin.base.arrays import IntArray
from maxmargin.rows.blocks import Block


def shuffle_classes(targets: Block, n_classes: int, seed: int) -> list[IntArray]:
    """Return the positions of each class's rows that have weight, in a random order."""
    rng, has_weight = np.random.default_rng(seed), targets.weights() > 0
    return [
        rng.permutation(np.flatnonzero((targets.y == c) & has_weight)) for c in range(n_classes)
    ]


def take_fold(members: list[IntArray], fold: int, n_folds: int) -> IntArray:
    """Return the sorted positions of one fold."""
    return np.sort(np.concatenate([positions[fold::n_folds] for positions in members]))
