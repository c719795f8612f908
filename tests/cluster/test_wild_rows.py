import numpy as np
import pytest
from scipy import sparse
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score as ari

from maxmargin import MaxMarginClustering, MultipleKernelClustering

X, TRUTH = datasets.make_blobs([60, 120, 240], centers=8 * np.eye(3), random_state=0)
KERNELS = ["auto", "graph", "rbf", "poly", "linear"]


def with_cell(value):
    wild = X.copy()
    wild[0, 1] = value
    return wild


@pytest.mark.parametrize("estimator", [MaxMarginClustering, MultipleKernelClustering])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("cell", [25, 60, -1e3, 1e6, 1e12, -1e40, 1e99])
def test_one_wild_cell_changes_no_other_rows_cluster(cell, kernel, estimator):
    model = estimator(3, kernel=kernel, random_state=0).fit(with_cell(cell))
    assert ari(TRUTH[1:], model.labels_[1:]) == 1
    np.testing.assert_array_equal(model.predict(with_cell(cell)), model.labels_)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("cell", [1e6, 1e40, 1e99])
def test_nor_does_it_within_bounds_or_in_sparse_rows(cell, kernel):
    model = MaxMarginClustering(3, kernel=kernel, max_size=230, random_state=0)
    labels = model.fit_predict(sparse.csr_array(with_cell(cell)))
    assert np.bincount(labels).max() == 230
    assert np.count_nonzero(labels[1:] != 2 - TRUTH[1:]) in (9, 10)  # The wild row may be one.
