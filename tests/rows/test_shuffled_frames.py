from itertools import count

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from maxmargin import MaxiMinMarginClassifier, MaxMarginClustering, MPMClassifier, TableModel

RNG, N, FEATURES = np.random.default_rng(0), 3000, ["a", "b"]
LEFT = pd.DataFrame(RNG.normal(size=(N, 8)), columns=list("abcdefgh")).assign(id=RNG.permutation(N))
LEFT["a"] += 6 * (LEFT.id % 2)
RIGHT = pd.DataFrame({"id": RNG.permutation(N)}).assign(
    y=lambda f: f.id % 2, w=lambda f: 1 + f.id % 3
)
WHOLE = LEFT.merge(RIGHT)


@pytest.fixture(params=["merge", "shuffle", "tied index", "parquet"])
def rows(request, tmp_path):
    whole = dd.from_pandas(WHOLE, 7)
    if request.param == "parquet":
        whole.to_parquet(tmp_path)
        return dd.read_parquet(tmp_path)
    if request.param == "merge":
        return dd.from_pandas(LEFT, 7).merge(dd.from_pandas(RIGHT, 5), on="id")
    return (
        whole.shuffle("c")
        if request.param == "shuffle"
        else whole.assign(k=whole.id % 9).set_index("k")
    )


def test_columns_of_one_frame_stay_paired(rows):
    model = MPMClassifier().fit(rows[FEATURES], rows.y, rows.w)
    expected = MPMClassifier().fit(WHOLE[FEATURES], WHOLE.y, WHOLE.w)
    np.testing.assert_allclose(model.coef_, expected.coef_)


def test_a_lazy_prediction_can_be_assigned_to_its_frame(rows):
    model = MPMClassifier(probability=True, random_state=0).fit(
        WHOLE[FEATURES], WHOLE.y.astype(str)
    )
    table = TableModel(MPMClassifier(), target="y").fit(WHOLE[[*FEATURES, "y"]])
    labels = model.predict(rows[FEATURES])
    assert isinstance(labels, da.Array)
    rows = rows.assign(p=labels, q=model.predict_proba(rows[FEATURES])[:, 1])
    rows["r"] = table.predict(rows)
    found = rows.compute()
    np.testing.assert_array_equal(found.p, model.predict(found[FEATURES]))
    np.testing.assert_allclose(found.q, model.predict_proba(found[FEATURES])[:, 1])
    np.testing.assert_array_equal(found.r, table.predict(found))


def unsteady(change):
    calls = count()
    block = dask.delayed(lambda: change(WHOLE, np.random.default_rng(next(calls))), pure=False)
    return dd.from_delayed([block()], WHOLE[:0])


@pytest.mark.parametrize(
    ("model", "change"),
    [
        (MPMClassifier(), lambda f, rng: f.assign(b=rng.normal(size=N))),
        (MPMClassifier(), lambda f, rng: f[rng.random(N) < 0.5]),
        (MaxiMinMarginClassifier(), lambda f, rng: f.sample(frac=1, random_state=rng)),
        (MaxMarginClustering(), lambda f, rng: f.sample(frac=1, random_state=rng)),
    ],
    ids=["other values", "other rows", "another order", "another order to cluster"],
)
def test_rows_that_change_between_passes_are_refused_until_they_are_persisted(model, change):
    rows = unsteady(change)
    with pytest.raises(ValueError, match=r"rows\.persist"):
        np.asarray(getattr(model.fit(rows[FEATURES], rows.y), "labels_", None))
    rows = rows.persist()
    assert model.fit(rows[FEATURES], rows.y).n_features_in_ == 2
