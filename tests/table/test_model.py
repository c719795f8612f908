import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from maxmargin import LocalSVR, MaxMarginClustering, MaxMarginWarning, MPMClassifier, TableModel
from maxmargin.base.errors import CellError
from maxmargin.table.columns import Columns
from maxmargin.table.encoding.encoder import TableEncoder
from maxmargin.table.encoding.kinds import infer_kind
from maxmargin.table.encoding.planning import Policy
from maxmargin.table.fingerprint import Fingerprint

N = np.arange(30)
TABLE = {
    "Size": [0, 10, None, 4, 2],
    "Colour": ["red", "Red ", "blue", None, "blue"],
    "On": list("ynyyn"),
}


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("x", N * 1.5, "number"),
        ("paid", N * 7 % 11, "number"),
        ("body mass index", N**2, "number"),
        ("x", N[::-1] + 100, "identifier"),
        ("customerId", N**2, "identifier"),
        ("store_id", N % 3, "category"),
        ("x", [f"{n * n:03}" for n in N], "identifier"),
        ("x", [f"u{n}@example.org" for n in N], "identifier"),
        ("x", [f"the {n}th warning of a long list" for n in N], "free text"),
        ("x", ["1", "2", "more"] * 10, "category"),
        ("x", N % 2 == 0, "category"),
        ("x", pd.date_range("2024", periods=30), "date"),
        (
            "x",
            ["31.01.2024", "1/2/24", "3 March 2024", "Jan 5, 2024", "2024-01-31T10:00Z"] * 6,
            "date",
        ),
        ("x", 20240101 + N % 9, "date"),
        ("order date", 45000 + N * 3, "date"),
        ("x", [3] * 30, "constant"),
        ("x", ["", "NA"] * 15, "empty"),
    ],
)
def test_kinds_of_column(name, values, kind):
    assert infer_kind(Columns.of({name: values}), 0)[0] == kind


@pytest.mark.filterwarnings("ignore:Filled")
@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
def test_numbers_are_filled_and_scaled_and_text_is_encoded(frame):
    model = TableModel(MaxMarginClustering(random_state=0)).fit(frame(TABLE))
    assert model.feature_names_ == [
        "Size",
        "Colour = (empty)",
        "Colour = blue",
        "Colour = red",
        "On = y",
    ]
    expected = [
        [0, 0, 0, 1, 1],
        [1, 0, 0, 1, 0],
        [0.3, 0, 1, 0, 1],
        [0.4, 1, 0, 0, 1],
        [0.2, 0, 1, 0, 0],
    ]
    np.testing.assert_allclose(model.transform(frame(TABLE)), expected)
    assert np.array_equal(model.predict(frame(TABLE)), model.labels_)


def test_new_tables_are_matched_by_name_and_their_surprises_are_named():
    model = TableModel(MaxMarginClustering(random_state=0)).fit(TABLE)
    new = {" on": ["Y"], "extra": [1], "COLOUR": ["BLUE"], "size ": ["5"]}
    np.testing.assert_allclose(model.transform(new), [[0.5, 0, 1, 0, 1]])
    with pytest.warns(MaxMarginWarning, match="such as 'green'"):
        np.testing.assert_allclose(
            model.transform(new | {"COLOUR": ["green"]}), [[0.5, 0, 0, 0, 1]]
        )
    with pytest.warns(MaxMarginWarning, match="Check its units"):
        model.transform(new | {"size ": [5000]})
    with pytest.raises(ValueError, match=r"no column 'Colour'\. Is it 'Color'"):
        model.predict({"Size": [1], "Color": ["red"], "On": ["y"]})


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["1", "1.0", "", "2", "2"], [1, 2]),
        (["none", "None", "NA", "-", "-"], ["-", "none"]),
        (["007", "007", "", "7", "7"], ["007", "7"]),
    ],
)
def test_labels_keep_their_meaning_and_rows_without_one_are_left_out(labels, classes):
    model = TableModel(MPMClassifier(), target="y").fit({"x": [0, 1, 50, 8, 9], "y": labels})
    assert model.classes_.tolist() == classes
    assert model.estimator_.decision_function(model.transform({"x": [4.5]})) == pytest.approx(0)


def test_lags_read_only_earlier_rows_and_forecast_an_empty_last_one():
    series = np.sin(np.arange(60) / 2)
    model = TableModel(LocalSVR(tube_scale=0), target="v", lags=2).fit(
        {"t": np.arange(60), "v": series}
    )
    predicted = model.predict({"v": [*series[:5], None]})
    np.testing.assert_allclose(predicted, [np.nan, np.nan, *series[2:6]], atol=0.01)
    with pytest.raises(ValueError, match="runs backwards"):
        model.fit({"day": pd.date_range("2024", periods=60)[::-1], "v": series})


def test_many_categories_stay_sparse_and_too_many_are_refused():
    model = TableModel(MaxMarginClustering(kernel="linear", random_state=0))
    table = {"c": [f"k{n % 300}" for n in range(900)]}
    assert sparse.issparse(model.fit(table).transform(table))
    with pytest.raises(ValueError, match="limit is 10,000"):
        model.fit({"c": [f"k{n % 10_001}" for n in range(30_000)]})


def test_training_rows_are_recognised_and_natural_repeats_are_not():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(60_000, 3))

    def overlap(trained, new):
        known = Fingerprint.of(trained)
        return known.overlap(known.compare(new[:20]) + known.compare(sparse.csr_array(new[20:])))

    known = rows[:40_000]
    assert overlap(known, rng.permutation(known)) == overlap(known, rows[:50]) == 1
    assert overlap(known, rows[30_000:50_000]) == pytest.approx(0.5, abs=0.03)
    assert overlap(known, rows[40_000:]) == 0
    answers = rng.integers(3, size=(1500, 6)).astype(float)
    assert overlap(answers[:1000], answers[1000:]) == 0
    assert overlap(answers[:1000], answers[:500]) == 1


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("__index_level_0__", np.arange(24_000) % 50, "identifier"),
        ("column_1", np.arange(24_000) * 3, "identifier"),
        ("customer_id", np.arange(24_000) % 11_000, "identifier"),
        ("when", [None] * 23_000 + [f"2020-01-{n % 9 + 10}" for n in range(1000)], "date"),
    ],
)
def test_indexes_repeated_ids_and_late_dates_are_no_features(name, cells, kind):
    assert infer_kind(Columns.of({name: cells}), 0)[0] == kind


@pytest.mark.parametrize(
    ("cells", "row"),
    [
        (["1", "2", "oops", "4"], 2),
        (["1", "inf", "3", "4"], 1),
        (["1.5", "2.5", "3.5", "4,5"], 3),
        (["1", "2", "3%", "4"], 2),
        (["1", "1,234", "3", "4"], 1),
        (["$1", "", "$3", "€4"], 3),
    ],
)
def test_an_error_about_a_cell_carries_its_place_and_names_no_option(cells, row):
    with pytest.raises(CellError) as raised:
        TableModel(MaxMarginClustering()).fit({"other": [5, 1, 8, 2], "price": cells})
    error = pickle.loads(pickle.dumps(raised.value))  # as it comes back from a worker
    assert (error.column, error.row, str(error)) == ("price", row, str(raised.value))
    assert "--" not in str(error)


def test_an_error_about_a_number_carries_its_place():
    with pytest.raises(CellError) as raised:
        MaxMarginClustering().fit(pd.DataFrame({"a": [1, 2, 3], "b": [1, 2, np.nan]}))
    assert (raised.value.column, raised.value.row) == ("b", 2)


def test_the_encoder_finds_a_columns_features_and_undoes_its_scaling():
    encoder, features = TableEncoder.fit(Columns.of(TABLE), Policy(), "standard")
    assert encoder.features_of(["on", "Colour"]) == [1, 2, 3, 4]
    np.testing.assert_allclose(encoder.scaling.undo(features)[:, 0], [0, 10, 3, 4, 2], atol=1e-12)


def test_rows_taken_from_a_sample_keep_their_places_in_the_table():
    sample = Columns.of({"x": ["1", "2", "3", "oops", "5"]}).take(np.array([1, 3, 4]))
    with pytest.raises(CellError, match="'oops' in row 4"):
        sample.take(np.array([1, 2])).numbers(0)
