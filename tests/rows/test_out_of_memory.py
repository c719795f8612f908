"""Dask collections on a real cluster, and memory maps, against the same rows in memory."""

import gc
import os
import pickle
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score as ari

import maxmargin as mm
from maxmargin.base import validation
from maxmargin.rows import dask_source

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]

# Sorted by class, so that each partition alone would mislead.
X, Y = make_blobs([15_000, 9000, 6000], centers=9 * np.eye(3, 4), shuffle=False, random_state=0)
NOISY = X + 4 * np.random.default_rng(0).normal(size=X.shape)
WEIGHT = np.arange(len(X)) % 3 * 1.0
CHUNKS = (11_000, 0, 1, 12_999, 0, 6000)
EDGES = np.cumsum([0, *CHUNKS])
SEED = {"random_state": 0}


@pytest.fixture(scope="module", autouse=True)
def client(scheduler):
    with Client(scheduler) as client:
        yield client


def array(values, chunks=CHUNKS):
    return da.from_array(values, (chunks, *([2] if values.ndim == 2 else [])))


def frame(rows=NOISY):
    """Return a frame whose partitions are of unknown size, and some empty."""
    table = pd.DataFrame(rows, columns=list("abcd")).assign(kind=np.array(list("xyz"))[Y])
    return dd.from_map(lambda i: table[EDGES[i] : EDGES[i + 1]], range(len(CHUNKS)), meta=table[:0])


def assert_same_rule(found, expected):
    np.testing.assert_allclose(found.coef_, expected.coef_, rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(found.intercept_, expected.intercept_, rtol=1e-9)


@pytest.mark.parametrize(
    "model",
    [
        mm.MPMClassifier(n_folds=2, **SEED),
        mm.MinimumErrorMPMClassifier(),
        mm.BiasedMPMClassifier(**SEED),
        mm.BiasedMPMClassifier(confidence=0.9, **SEED),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore:.*worst-case accuracy is below")
def test_minimax_machines_match(model):
    y = Y == 0 if isinstance(model, mm.BiasedMPMClassifier) else Y
    found, expected = clone(model).fit(array(NOISY), array(y, 7000)), clone(model).fit(NOISY, y)
    assert_same_rule(found, expected)
    if model.n_folds:
        figures = (m.cross_fitted_worst_case_accuracy_ for m in (found, expected))
        np.testing.assert_allclose(*figures)


@pytest.mark.parametrize("wrap", [array, np.asarray])
def test_weights_and_targets_may_be_dask_or_not(wrap):
    found = mm.MPMClassifier().fit(array(NOISY), wrap(Y), wrap(WEIGHT))
    assert_same_rule(found, mm.MPMClassifier().fit(NOISY, Y, WEIGHT))


def test_a_frame_of_unknown_sizes_keeps_its_names_and_text_labels():
    table, whole = frame(), frame().compute()
    found = mm.MPMClassifier().fit(table[list("abcd")], table["kind"])
    expected = mm.MPMClassifier().fit(whole[list("abcd")], whole["kind"])
    assert_same_rule(found, expected)
    assert found.feature_names_in_.tolist() == list("abcd")
    predicted = found.predict(table[list("abcd")]).compute()
    np.testing.assert_array_equal(predicted, expected.predict(whole[list("abcd")]))
    with pytest.raises(ValueError, match="feature names"):
        found.predict(table[list("dcba")])


def test_nullable_labels_of_unknown_size_fit_and_score():
    rows, y = frame()[list("abcd")], (frame()["kind"] == "x").astype("Int64")
    model, expected = mm.MPMClassifier().fit(rows, y), mm.MPMClassifier().fit(NOISY, Y == 0)
    assert model.classes_.tolist() == [0, 1]
    assert model.score(rows, y) == expected.score(NOISY, Y == 0)


def test_lazy_labels_keep_persisted_rows_alive():
    labels = mm.MaxMarginClustering(3, **SEED).fit_predict((array(X) + 3).persist())
    gc.collect()
    assert ari(Y, labels.compute()) >= 0.99


def test_sparse_blocks_and_a_kernel_match():
    model = mm.MPMClassifier(kernel="rbf", gamma=0.01, ridge=1e-3, n_landmarks=20, **SEED)
    rows = da.from_array(NOISY, (8000, 4)).map_blocks(sparse.csr_matrix)
    scores = (
        m.decision_function(NOISY[::99]) for m in (clone(model).fit(rows, Y), model.fit(NOISY, Y))
    )
    np.testing.assert_allclose(*scores, atol=1e-6)


@pytest.mark.parametrize(
    "options", [{"class_weight": "balanced"}, {"kernel": "rbf", "gamma": 0.01, "n_landmarks": 10}]
)
def test_m4_matches(options):
    model, y = mm.MaxiMinMarginClassifier(**options, **SEED), Y > 0 if "kernel" in options else Y
    found = clone(model).fit(array(NOISY), array(y))
    np.testing.assert_allclose(found.objective_, model.fit(NOISY, y).objective_, rtol=1e-6)
    assert len(np.setxor1d(found.support_, model.support_)) <= 2


@pytest.mark.parametrize(
    "model",
    [
        mm.MaxMarginClustering(3, **SEED),
        mm.MultipleKernelClustering(3, views=[[0, 1], [2, 3]], **SEED),
    ],
    ids=["one kernel", "views"],
)
def test_separated_clusters_are_found(model):
    labels = model.fit(frame(X)[list("abcd")]).labels_
    assert isinstance(labels, da.Array)
    assert ari(Y, labels.compute()) >= 0.99


@pytest.mark.filterwarnings("ignore:The size bounds split")
@pytest.mark.parametrize("rows", [X, X.round(-1)], ids=["distinct", "tied"])
def test_bounds_and_known_rows_hold_over_all_the_partitions(rows):
    model, known = mm.MaxMarginClustering(3, max_size=10_000, **SEED), np.full(len(X), -1)
    known[[0, 11_000, -1]] = 2, 2, 0
    labels = model.fit_predict(array(rows), known_labels=array(known)).compute()
    assert np.bincount(labels).tolist() == [10_000] * 3
    assert labels[[0, 11_000, -1]].tolist() == [2, 2, 0]
    assert ari(labels, model.fit_predict(rows, known_labels=known)) >= 0.99


@pytest.mark.parametrize(
    "model",
    [
        mm.MPMClassifier(),
        mm.MaxMarginClustering(3, min_size=0.3, **SEED),
        mm.MaxiMinMarginClassifier(**SEED),
    ],
    ids=["mpm", "cluster", "m4"],
)
def test_a_worker_killed_in_mid_fit_changes_nothing(model, tmp_path, client):
    def read(place, folder):
        with Path(folder, f"read-{place}").open("a") as count:
            count.write("x")
            is_second = count.tell() == 2
        if place == 3 and is_second:
            os._exit(1)
        return NOISY[EDGES[place] : EDGES[place + 1]]

    tasks = [(dask.delayed(read)(place, str(tmp_path)), n) for place, n in enumerate(CHUNKS)]
    rows = da.concatenate([da.from_delayed(task, (n, 4), float) for task, n in tasks])
    client.wait_for_workers(2)
    before = set(client.nthreads())
    found = clone(model).fit(rows, array(Y > 0))
    assert len(before - set(client.nthreads())) == 1
    expected = clone(model).fit(NOISY, Y > 0)
    if isinstance(model, mm.MaxMarginClustering):
        np.testing.assert_array_equal(found.labels_, expected.labels_)
    elif isinstance(model, mm.MPMClassifier):
        assert_same_rule(found, expected)
    else:
        np.testing.assert_allclose(found.objective_, expected.objective_, rtol=1e-6)


@pytest.mark.parametrize(
    "model",
    [mm.MaxMarginClustering(3, max_size=0.34), mm.MPMClassifier(), mm.MaxiMinMarginClassifier()],
)
def test_the_rows_are_never_gathered(model, monkeypatch):
    gathered, take = [0], dask_source.CollectionSource.take
    monkeypatch.setattr(
        dask_source.CollectionSource,
        "take",
        lambda s, rows: (gathered.append(len(rows)), take(s, rows))[1],
    )
    model.fit(array(np.tile(NOISY, (5, 1)), 50_000), np.tile(Y > 0, 5))
    assert max(gathered) <= 20_000


@pytest.mark.filterwarnings("ignore::maxmargin.MaxMarginWarning")
@pytest.mark.parametrize(
    "model",
    [
        mm.SVRMMC(max_iter=1),
        mm.LocalSVR(),
        mm.SparseKernelSVR(),
        mm.MaxMarginClustering(),
        mm.MPMClassifier(),
    ],
    ids=repr,
)
def test_every_estimator_predicts_lazily(model):
    model.fit(NOISY[::100], Y[::100])
    broken = da.from_delayed(dask.delayed(lambda: 1 / 0)(), (5, 4), float)
    for method in (
        getattr(model, name) for name in ("predict", "decision_function") if hasattr(model, name)
    ):
        assert isinstance(method(broken), da.Array)
        lazy = method(array(NOISY))
        assert lazy.shape == method(NOISY).shape
        np.testing.assert_allclose(lazy.compute(), method(NOISY), atol=1e-9)


def test_a_table_model_predicts_lazily_and_does_not_gather():
    model = mm.TableModel(mm.MPMClassifier(), target="kind")
    with pytest.raises(ValueError, match="does not gather"):
        model.fit(frame())
    whole = frame().compute()
    np.testing.assert_array_equal(model.fit(whole).predict(frame()).compute(), model.predict(whole))


@pytest.mark.parametrize(
    "model", [mm.SVRMMC(), mm.SVRM3C(), mm.LocalSVR(), mm.SparseKernelSVR()], ids=repr
)
def test_the_other_estimators_refuse_to_gather(model):
    with pytest.raises(ValueError, match=f"{type(model).__name__} needs all these rows"):
        model.fit(array(X), Y)


def test_bad_input_is_named_wherever_it_is():
    rows = X.copy()
    rows[25_000, 2] = np.nan
    with pytest.raises(ValueError, match="NaN, first in row 25000, column 2"):
        mm.MaxMarginClustering().fit(array(rows))
    with pytest.raises(ValueError, match=r"partition 5.* row 1000, column 2"):
        mm.MPMClassifier().fit(X, Y).predict(array(rows)).compute()
    with pytest.raises(ValueError, match="y has 29999 values"):
        mm.MPMClassifier().fit(array(X), da.from_array(Y[1:]))
    with pytest.raises(ValueError, match="one class"):
        mm.MPMClassifier().fit(array(X), array(Y), array(1.0 * (Y == 0)))
    with pytest.raises(ValueError, match="no rows"):
        mm.MaxMarginClustering().fit(frame()[list("ab")].query("a > 1e9"))


def test_a_model_of_dask_rows_is_saved_without_its_labels(tmp_path):
    model = mm.MaxMarginClustering(3, **SEED).fit(array(X))
    mm.save(model, tmp_path / "model")
    for loaded in (mm.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert not hasattr(loaded, "labels_")
        np.testing.assert_array_equal(loaded.predict(X), model.labels_)


def test_a_large_memory_map_is_read_in_blocks(tmp_path, monkeypatch):
    whole = (10 * NOISY).astype(np.int16)
    np.save(tmp_path / "rows.npy", whole)
    mapped, sizes = np.load(tmp_path / "rows.npy", "r"), []
    expected = mm.MPMClassifier().fit(whole, Y)
    labels = mm.MaxMarginClustering(3, min_size=0.3, **SEED).fit_predict(whole)
    check = validation._check_values
    monkeypatch.setattr(validation, "_COPIED_UP_TO", 1000)
    monkeypatch.setattr(
        validation, "_check_values", lambda X, *rest: (sizes.append(len(X)), check(X, *rest))[1]
    )
    assert_same_rule(mm.MPMClassifier().fit(mapped, Y), expected)
    assert len(expected.predict(mapped)) == len(whole)
    found = mm.MaxMarginClustering(3, min_size=0.3, **SEED).fit_predict(mapped)
    np.testing.assert_array_equal(found, labels)
    assert max(sizes) <= 4096
    with pytest.warns(mm.MaxMarginWarning, match="may copy"):
        mm.LocalSVR(neighborhood="causal").fit(mapped, mapped[:, 0])
