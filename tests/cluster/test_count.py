import numpy as np
import pytest
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score as ari

from maxmargin import MaxMarginClustering, MaxMarginWarning


def fit(X, **options):
    return MaxMarginClustering("auto", random_state=0, **options).fit(X)


def lattice(side, apart, n_each=100):
    centres = apart * np.array([(i + j / 2, j * 0.87) for i in range(side) for j in range(side)])
    return datasets.make_blobs(n_each * side**2, centers=centres, random_state=0)


@pytest.mark.parametrize(("k", "d"), [(40, 10), (100, 30), (25, 150)])
def test_many_clusters_are_counted(k, d):
    X, y = datasets.make_blobs(25 * k, d, centers=k, center_box=(-20, 20), random_state=0)
    assert ari(y, fit(X).labels_) == 1


def test_overlapping_clusters_are_counted():
    assert fit(lattice(4, 4.2)[0]).n_clusters_ == 16


@pytest.mark.parametrize("make", [datasets.make_moons, datasets.make_circles])
def test_curved_clusters_are_not_cut_into_round_pieces(make):
    X, y = make(1500, noise=0.02, random_state=0)
    assert ari(y, fit(X).labels_) == 1


def test_one_broad_cluster_among_tight_ones_stays_whole():
    rng, y = np.random.default_rng(0), np.repeat(np.arange(31), [1200] + [60] * 30)
    X = (
        rng.uniform(-10, 10, (31, 5))[y]
        + rng.normal(size=(3000, 5)) * np.where(y, 0.15, 1)[:, None]
    )
    assert ari(y, fit(X).labels_) > 0.99


def test_the_evidence_shows_a_coarser_choice_and_a_ceiling_takes_it():
    centres = [(x + dx, dy) for x in (0, 60, 120) for dx in (0, 9) for dy in (0, 9)]
    X = datasets.make_blobs(1200, centers=centres, random_state=0)[0]
    evidence = fit(X).evidence_
    assert {3, 12} <= {k for k, figure in evidence.items() if figure > 0.5}
    assert fit(X, max_clusters=8).n_clusters_ == 3


@pytest.mark.parametrize("law", ["normal", "random"])
@pytest.mark.parametrize("shape", [(100, 1), (2000, 2), (1000, 3), (300, 20), (400, 150)])
def test_a_single_cloud_gets_the_warning(law, shape):
    with pytest.warns(MaxMarginWarning, match="no clusters"):
        assert fit(getattr(np.random.default_rng(1), law)(size=shape)).n_clusters_ == 1


@pytest.mark.filterwarnings("ignore::maxmargin.MaxMarginWarning")
@pytest.mark.parametrize("n_rows", [1, 2, 3, 4, 7])
def test_a_few_rows_get_labels(n_rows):
    assert len(fit(np.random.default_rng(0).normal(size=(n_rows, 2))).labels_) == n_rows


@pytest.mark.parametrize("rows", [np.eye(2), np.eye(3), np.eye(5), [[0, 0], [1, 5], [7, 2]]])
def test_copies_of_a_few_rows_are_as_many_clusters(rows):
    assert fit(np.repeat(rows, 60, axis=0)).n_clusters_ == len(rows)


@pytest.mark.parametrize(("n_values", "n_columns"), [(2, 2), (2, 3), (5, 1), (3, 2)])
def test_independent_ratings_are_no_clusters(n_values, n_columns):
    with pytest.warns(MaxMarginWarning, match="no clusters"):
        fit(np.random.default_rng(0).integers(n_values, size=(600, n_columns)))
