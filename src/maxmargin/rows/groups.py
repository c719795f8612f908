"""Rows to hold out where rows come in groups, of which only whole ones are independent."""

import numpy as np

from maxmargin.base.arrays import IntArray


def one_of_each(rows: IntArray, groups: IntArray | None, seed: int) -> IntArray:
    """Return one random row of each group among these sorted rows. None makes each row a group."""
    if groups is None:
        return rows
    rows = np.random.default_rng([seed, 2]).permutation(rows)
    return np.sort(rows[np.unique(groups[rows], return_index=True)[1]])


def with_their_groups(rows: IntArray, groups: IntArray | None) -> IntArray:
    """Return all the rows of these rows' groups."""
    return rows if groups is None else np.flatnonzero(np.isin(groups, groups[rows]))
