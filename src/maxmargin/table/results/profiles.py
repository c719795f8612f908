"""What sets each cluster apart."""

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, column_moments, dense, mean_operator


def compare_clusters(
    X: Matrix, labels: IntArray, k: int = 0
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return each cluster's column means, those of the other rows, and their difference in
    standard deviations. Each has shape (n_clusters, n_columns).
    """
    sizes, ones = np.bincount(labels, minlength=k)[:, None], np.ones(len(labels))
    inside = dense(mean_operator(labels, ones, len(sizes)) @ X)
    mean, variance = column_moments(X, ones)
    inside = np.where(sizes, inside, mean)  # A sample may miss a small cluster.
    others = len(labels) - sizes
    outside = np.where(others, (len(labels) * mean - sizes * inside) / np.maximum(others, 1), mean)
    varies = variance > 1e-24 * mean**2
    return inside, outside, (inside - outside) / np.where(varies, np.sqrt(variance), np.inf)
