"""A row's place in the table must tell a clusterer nothing, or a sorted file leaks its classes."""

import numpy as np
import pytest
from sklearn import datasets
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score as ari

from maxmargin import SVRM3C, SVRMKC, SVRMMC, MaxMarginClustering, MultipleKernelClustering

pytestmark = pytest.mark.filterwarnings("ignore::maxmargin.MaxMarginWarning")
BLIND = {"init": "random", "select": "last", "balance": 0, "max_iter": 2, "n_landmarks": 8}
CLUSTERERS = [
    MaxMarginClustering(3),
    *(
        MaxMarginClustering(3, kernel=name, max_size=100)
        for name in ("auto", "linear", "rbf", "graph")
    ),
    MaxMarginClustering(3, max_load=100),
    MultipleKernelClustering(3, views=[[0, 1], [2, 3]], min_size=100),
    *(
        kind(variant=variant, C=C, **BLIND, **more)
        for kind, more in [(SVRMMC, {}), (SVRMKC, {}), (SVRM3C, {"kernel": "linear"}), (SVRM3C, {})]
        for variant, C in [("improved", "auto"), ("improved", 1e-12), ("paper", "auto")]
    ),
]


def labels_of(model, X, seed):
    load = {"load": np.ones(len(X))} if getattr(model, "max_load", None) else {}
    return clone(model).set_params(random_state=seed).fit(X, **load).labels_


@pytest.mark.parametrize("model", CLUSTERERS, ids=repr)
@pytest.mark.parametrize("is_tied", [False, True])
def test_labels_of_noise_do_not_follow_the_positions(model, is_tied):
    rng = np.random.default_rng(0)
    X = rng.random((300, 4))
    X[rng.random(300) < 0.9 * is_tied] = 0.5
    assert ari(np.arange(300) // 100, labels_of(model, X, 0)) < 0.03


def test_ties_among_many_clusters_are_parted_by_the_seed():
    X = np.random.default_rng(0).random((900, 2))
    X[:750] = 0.5
    first, second = (
        labels_of(MaxMarginClustering(30, max_size=30), X, seed)[:750] for seed in (0, 1)
    )
    assert max(ari(np.arange(750) // 30, first), ari(first, second)) < 0.03


@pytest.mark.parametrize("variant", ["improved", "paper"])
def test_sorting_by_class_gains_nothing(variant):
    X, y = datasets.load_iris(return_X_y=True)
    model, order = (
        SVRM3C(kernel="linear", variant=variant, **BLIND),
        np.random.default_rng(0).permutation(150),
    )
    ordered, shuffled = (
        np.mean([ari(y[rows], labels_of(model, X[rows], seed)) for seed in range(12)])
        for rows in (np.arange(150), order)
    )
    assert ordered < shuffled + 0.12
