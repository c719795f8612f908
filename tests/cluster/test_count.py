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


def test_the_digits_get_about_ten_clusters_at_any_seed():
    X, y = datasets.load_digits(return_X_y=True)
    first, second = (MaxMarginClustering("auto", random_state=s).fit_predict(X) for s in (0, 1))
    assert min(ari(y, first), ari(y, second)) > 0.75
    assert ari(first, second) > 0.85


def test_a_large_gaussian_is_not_split_along_the_graphs_cheap_cuts():
    X, y = datasets.make_blobs([3000, 300, 300], centers=9 * np.eye(3, 6), random_state=0)
    assert ari(y, fit(X).labels_) == 1


def test_categories_are_counted_by_how_their_columns_go_together():
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=2000)
    codes = np.where(rng.random((2000, 8)) < 0.5, y[:, None], rng.integers(12, size=(2000, 8)))
    assert fit(np.eye(12)[codes].reshape(2000, -1)).n_clusters_ == 4
    with pytest.warns(MaxMarginWarning, match="no clusters"):
        fit(np.eye(12)[rng.permuted(codes, axis=0)].reshape(2000, -1))


@pytest.mark.filterwarnings("ignore::maxmargin.MaxMarginWarning")
@pytest.mark.slow
def test_a_uniform_square_seldom_shows_clusters():
    squares = (np.random.default_rng(seed).random((1000, 2)) for seed in range(20))
    assert sum(fit(X).n_clusters_ > 1 for X in squares) <= 1


@pytest.mark.parametrize(
    ("limits", "count"), [({"max_clusters": 4}, 4), ({"min_clusters": 9, "max_clusters": 12}, 9)]
)
def test_a_count_at_the_edge_of_the_search_gets_a_warning(limits, count):
    X = datasets.make_blobs(600, centers=20 * np.eye(6), random_state=0)[0]
    with pytest.warns(MaxMarginWarning, match="best count, 6, lies beyond the edge"):
        assert fit(X, **limits).n_clusters_ == count


def test_a_range_that_holds_the_best_count_changes_nothing():
    X = datasets.load_digits().data[:600]
    free = fit(X)
    ranged = fit(X, min_clusters=free.n_clusters_ - 2, max_clusters=free.n_clusters_ + 2)
    np.testing.assert_array_equal(ranged.labels_, free.labels_)


def test_a_range_must_rise():
    with pytest.raises(ValueError, match=r"min_clusters \(5\) is above max_clusters \(3\)"):
        fit(np.eye(9), min_clusters=5, max_clusters=3)


def test_a_size_limit_splits_only_the_clusters_that_pass_it():
    X, y = datasets.make_blobs([600, 100, 100], centers=20 * np.eye(3, 2), random_state=0)
    labels = fit(X, max_size=200).labels_
    assert sorted(np.bincount(labels)) == [100, 100, 200, 200, 200]
    assert [len(set(labels[y == p])) for p in range(3)] == [3, 1, 1]


@pytest.mark.filterwarnings("ignore:The data shows no clusters")
def test_a_load_limit_takes_as_many_clusters_as_whole_loads_need():
    X = np.random.default_rng(0).random((60, 2))
    model = MaxMarginClustering("auto", max_load=10, random_state=0).fit(X, load=np.full(60, 4))
    assert np.bincount(model.labels_).tolist() == [2] * 30


def test_known_labels_raise_the_count_before_limits_do():
    X = datasets.make_blobs(300, centers=[(0, 0), (20, 0)], random_state=0)[0]
    known = np.append(np.arange(4), np.full(296, -1))
    model = MaxMarginClustering("auto", max_size=200, outliers="auto", random_state=0)
    assert model.fit(X, known_labels=known).labels_[:4].tolist() == [0, 1, 2, 3]


@pytest.mark.slow
def test_limits_may_need_more_clusters_than_are_searched():
    X = datasets.make_blobs(1800, centers=[(0, 0), (20, 0)], random_state=0)[0]
    model = fit(X, max_size=3)
    assert np.bincount(model.labels_).tolist() == [3] * 600
    with pytest.raises(ValueError, match="room for 30 rows in 10 clusters"):
        fit(X, max_size=3, max_clusters=10)
