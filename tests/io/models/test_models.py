"""Run this file to save the models of a new format version. Older folders never change."""

import inspect
import io
import json
import warnings
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.exceptions import NotFittedError

import maxmargin as mm
from maxmargin.io.models import archive, format1
from maxmargin.io.models.schema.estimators import ESTIMATORS
from maxmargin.io.models.schema.records import RECORDS
from maxmargin.table.columns import Columns
from maxmargin.table.fitting import fit_table
from maxmargin.table.groups import Groups
from maxmargin.table.source import TableSource

pytestmark = pytest.mark.filterwarnings("ignore::maxmargin.MaxMarginWarning")
SAVED = Path(__file__).parent / "saved"
# Written out, so that no change in a random generator can alter it.
X = np.sin(np.arange(120.0).reshape(40, 3) ** 2) + 3 * (np.arange(40) % 2)[:, None]
LABELS, VALUES = np.array(["a", "b"] * 20), X @ [1.0, -2.0, 0.5]
FRAME = pd.DataFrame(
    {"x": X[:, 0], "kind": list("pqr") * 13 + [None], "label": LABELS, "y": VALUES}
)
# The cubes are integers, since some builds of NumPy round a power of floats.
WIDE = np.sin(np.arange(150 * 600).reshape(150, 600) ** 3).clip(0.9) - 0.9
RINGS = np.column_stack([np.sin(np.arange(120.0)), np.cos(np.arange(120.0))]) * np.tile(
    [[1], [3]], (60, 1)
)
WAVES = RINGS[:, 0] + np.sin(np.arange(120.0) ** 2) * (RINGS[:, 1] > 0)
STEPS = np.arange(120)
RAW = pd.DataFrame(
    {
        "skewed": np.where(
            STEPS % 9, np.exp(np.tan(WAVES).clip(-6, 6)) + (STEPS == 7) * 1e6, np.nan
        ),
        "day": (np.datetime64("2023-01-13") + 4 * STEPS).astype("M8[s]").astype(object),
        "shop": [f"s{n if n < 30 else n % 4}" for n in STEPS],
        "note": [
            f"the {'red 苹果汁' if n % 2 else 'Crème हिंदी'} is number{n % 40} on a long list"
            for n in STEPS
        ],
        "y": WAVES,
    }
).assign(day=lambda frame: [day.strftime("%d/%m/%Y") for day in frame["day"]])
DISTANCES = np.linalg.norm(X[:, None] - X, axis=2)
RARE = np.sin(np.arange(2600).reshape(-1, 2) ** 2) + 20 * (np.arange(1300) < 12)[:, None]
DAYS = np.arange(1618) // 2
SALES = pd.DataFrame(
    {
        "shop": ["a", "b"] * 809,
        "day": (np.datetime64("2022-01-03") + DAYS).astype(str),
        "offer": DAYS % 11 == 0,
        "y": 9 + DAYS % 7 + 4 * (DAYS % 11 == 0) + np.sin(np.arange(1618.0) ** 2),
    }
).assign(y=lambda frame: frame["y"].mask(np.arange(1618) % 6 % 4 == 1, 0).mask(DAYS >= 800))
MONTHS = pd.DataFrame({"month": pd.date_range("2010", periods=120, freq="ME"), "y": WAVES})
FEW = {"n_landmarks": 6, "random_state": 0}
CASES = {
    "auto": (mm.MaxMarginClustering("auto", random_state=0), X, None),
    "diffuse": (mm.MaxMarginClustering(random_state=0), WIDE, None),
    "diffuse_known": (mm.MaxMarginClustering(**FEW), WIDE, None),
    "rings": (mm.MaxMarginClustering(random_state=0), RINGS, None),
    "cosine": (mm.MaxMarginClustering(metric="cosine", random_state=0), X, None),
    "outliers": (mm.MaxMarginClustering(outliers=0.1, random_state=0), X, None),
    "levels": (mm.MaxMarginClustering("auto", min_clusters=2, random_state=0), X, None),
    "rare": (mm.MaxMarginClustering(2, random_state=0), RARE, None),
    "threshold": (mm.MaxMarginClustering(distance_threshold=1.0), X, None),
    "distances": (mm.MaxMarginClustering(metric="precomputed", random_state=0), DISTANCES, None),
    "neighbours": (
        mm.MaxMarginClustering(metric="precomputed", random_state=0),
        sparse.csr_array(DISTANCES * (DISTANCES < 2)),
        None,
    ),
    "distances_threshold": (
        mm.MaxMarginClustering(metric="precomputed", distance_threshold=1.0),
        DISTANCES,
        None,
    ),
    "depots": (
        mm.MaxMarginClustering(
            centers=[[0, 1], [1, 0]], max_size=60, connected=True, random_state=0
        ),
        RINGS,
        None,
    ),
    "known": (mm.MaxMarginClustering(**FEW), X, None),
    "views": (
        mm.MultipleKernelClustering(views=[[0], [1, 2]], kernels=["auto", "rbf"], **FEW),
        X,
        None,
    ),
    "graph": (mm.MaxMarginClustering(kernel="graph", min_size=[0.3, 10], **FEW), X, None),
    "graph_sparse": (mm.MaxMarginClustering(kernel="graph", **FEW), sparse.csr_array(X), None),
    "cluster_linear": (mm.MaxMarginClustering(kernel="linear", random_state=0), X, None),
    "svrmmc": (mm.SVRMMC(max_iter=2, **FEW), X, None),
    "svrmkc": (mm.SVRMKC(views=[[0], slice(1, 3)], max_iter=2, **FEW), X, None),
    "svrm3c": (mm.SVRM3C(kernel="linear", max_iter=2, **FEW), X, None),
    "mpm": (mm.MPMClassifier(n_folds=2, random_state=0), X, LABELS),
    "bmpm": (mm.BiasedMPMClassifier(kernel="poly", pos_label="a", **FEW), X, LABELS),
    "mempm": (mm.MinimumErrorMPMClassifier(kernel="graph", **FEW), X, np.arange(40) % 3),
    "m4": (
        mm.MaxiMinMarginClassifier(C=np.inf, kernel="rbf", class_weight={"a": 2}, **FEW),
        X,
        LABELS,
    ),
    "calibrated": (mm.MPMClassifier(probability=True, random_state=0), X, np.arange(40) % 3),
    "lsvr": (mm.LocalSVR(tube_scale=0.5, kernel="rbf", **FEW), X, VALUES),
    "intervals": (mm.LocalSVR(coverage=0.8, random_state=0), RINGS, WAVES),
    "sksvr": (mm.SparseKernelSVR(kernel=("linear", "rbf"), **FEW), X, VALUES),
    "table": (mm.TableModel(mm.MPMClassifier(), target="label"), FRAME, None),
    "table_raw": (
        mm.TableModel(mm.LocalSVR(kernel="rbf", tube_scale=0.5, **FEW), target="y"),
        RAW,
        None,
    ),
    "table_text": (
        mm.TableModel(mm.MaxMarginClustering(random_state=0), text=["note"], weights={"skewed": 2}),
        RAW,
        None,
    ),
    "table_groups": (
        mm.TableModel(mm.MPMClassifier(), target="label", ignore=["kind"]),
        FRAME,
        None,
    ),
    "table_lags": (mm.TableModel(mm.LocalSVR(tube_scale=0.5), target="y", lags=2), FRAME, None),
    "forecaster": (mm.Forecaster("y", 9, by="shop", known="offer"), SALES, None),
    "forecaster_monthly": (mm.Forecaster("y", 5), MONTHS, None),
}


@cache
def fitted(name):
    model, rows, y = CASES[name]
    if name == "table_groups":
        columns = Columns.of(rows)
        fit_table(model, TableSource.of(columns), groups=Groups.read(columns, "kind"))
        return model
    known = {"known_labels": [1, 0] + [-1] * (rows.shape[0] - 2)} if "known" in name else {}
    return model.fit(rows, y, **known)


def outputs(model, rows):
    inner = getattr(model, "estimator_", model)
    if isinstance(model, mm.Forecaster):
        return np.hstack([found.iloc[:, -3:] for found in (model.predict(), model.predict(rows))])
    if getattr(inner, "outliers", None):
        return np.c_[model.predict(rows), model.score_samples(rows), model.predict_proba(rows)]
    if getattr(inner, "min_clusters", 1) > 1:
        return np.column_stack([model.cut(rows, count) for count in (*model.levels_, 5)])
    if getattr(inner, "probability", False):
        return model.predict_proba(rows)
    if getattr(inner, "coverage", None):
        return model.predict_interval(rows)
    return (model.decision_function if hasattr(inner, "decision_function") else model.predict)(rows)


def as_bytes(model):
    stream = io.BytesIO()
    archive.write_model(model, stream)
    return stream.getvalue()


def document_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as source:
        return json.loads(source.read("model.json"))


def with_document(data, text):
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(stream, "w") as edited:
        for name in source.namelist():
            edited.writestr(name, text if name == "model.json" else source.read(name))
    return stream.getvalue()


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model"
    return lambda data: (path.write_bytes(data), mm.load(path))[1]


def test_every_estimator_has_a_saved_example():
    public = {name for name in mm.__all__ if hasattr(getattr(mm, name), "fit")}
    assert {type(model).__name__ for model, _, _ in CASES.values()} == public
    assert set(ESTIMATORS) == {*public, "SpeechDetector"}  # whose examples are beside its tests
    assert {path.stem for path in SAVED.glob(f"{archive.FORMAT_VERSION}/*.model")} == set(CASES)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_schema_lists_every_parameter(name):
    entry = ESTIMATORS[name]
    assert sorted(entry.parameters.split()) == sorted(inspect.signature(entry.kind).parameters)


@pytest.mark.parametrize(("version", "parts"), [(1, format1._FIELDS), (2, RECORDS)])
def test_the_saved_examples_hold_every_part(version, parts):
    speech = SAVED.parents[2] / "speech" / "saved"
    paths = [*SAVED.glob(f"{version}/*.model"), *speech.glob(f"{version}*.model")]
    paths += (SAVED.parents[2] / "table" / "sentences" / "saved").glob(f"{version}*.model")
    text = "".join(json.dumps(document_of(path.read_bytes())) for path in paths)
    assert [name for name in parts if f'"type": "{name}"' not in text] == []


@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("*/*.model")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_models_of_every_format_predict_the_same_and_survive_saving(path, load):
    expected = np.array(json.loads(path.with_suffix(".json").read_text()), dtype=float)
    model = mm.load(path)
    again = load(as_bytes(model))
    for each in (model, again):
        np.testing.assert_allclose(outputs(each, CASES[path.stem][1]), expected, atol=1e-9)
    assert vars(again).keys() == vars(model).keys()
    # An older file holds the default of its day.
    older = {"max_clusters": 12} if getattr(again, "max_clusters", None) == 12 else {}
    assert repr(again) == repr(clone(CASES[path.stem][0]).set_params(**older))


def test_a_clusterer_that_kept_no_rows_says_why_it_has_no_probabilities():
    with pytest.raises(NotFittedError, match="Fit it again"):
        mm.load(SAVED / "1" / "graph.model").predict_proba(X)


def test_a_format_1_model_keeps_its_results_and_goes_on_learning():
    old = mm.load(SAVED / "1" / "mpm.model").set_params(n_folds=None)
    whole = mm.MPMClassifier().fit(np.tile(X, (2, 1)), np.tile(LABELS, 2))
    np.testing.assert_allclose(old.coef_, fitted("mpm").coef_)
    np.testing.assert_allclose(old.tradeoff_curve(), fitted("mpm").tradeoff_curve(), atol=1e-9)
    np.testing.assert_allclose(old.partial_fit(X, LABELS).coef_, whole.coef_)


@pytest.mark.parametrize("name", CASES)
def test_a_model_comes_back_whole(name, tmp_path):
    model, rows = fitted(name), CASES[name][1]
    mm.save(model, tmp_path / "model")
    loaded = mm.load(str(tmp_path / "model"))
    assert vars(loaded).keys() == vars(model).keys()
    assert repr(loaded) == repr(model)
    assert as_bytes(loaded) == as_bytes(model)
    np.testing.assert_array_equal(outputs(loaded, rows), outputs(model, rows))


@settings(max_examples=25)
@given(
    st.integers(0, 10**6),
    st.sampled_from(["linear", "rbf", "poly", "graph"]),
    st.sampled_from([[True, False], [1.0, 7.0, 9.0], ["é", "", "<b>"]]),
)
def test_any_labels_names_and_kernel_survive(load, seed, kernel, labels):
    rng = np.random.default_rng(seed)
    rows, y = (
        pd.DataFrame(rng.normal(size=(30, 2)), columns=["ä", "b"]),
        pd.Series(labels * 15)[:30],
    )
    model = mm.MPMClassifier(kernel=kernel, random_state=rng).fit(rows, y)
    loaded = load(as_bytes(model))
    assert loaded.predict(rows).dtype == model.predict(rows).dtype
    np.testing.assert_array_equal(loaded.predict(rows), model.predict(rows))


def test_a_loaded_stream_goes_on(load):
    loaded = load(as_bytes(mm.MPMClassifier().fit(X[:20], LABELS[:20])))
    np.testing.assert_allclose(loaded.partial_fit(X[20:], LABELS[20:]).coef_, fitted("mpm").coef_)


@settings(max_examples=150)
@given(st.sampled_from(["graph_sparse", "table"]), st.floats(0, 0.999), st.integers(0, 255))
def test_a_damaged_file_is_refused_or_predicts_the_same(load, name, place, change):
    data, rows = bytearray(as_bytes(fitted(name))), CASES[name][1]
    with pytest.raises(ValueError, match=r"truncated|not a maxmargin"):
        load(data[: int(place * len(data))])
    data[int(place * len(data))] ^= change
    try:
        loaded = load(data)
    except ValueError:
        assert change != 0
    else:
        np.testing.assert_array_equal(outputs(loaded, rows), outputs(fitted(name), rows))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 2', '"version": 3', "newer release"),
        ('"format": "maxmargin"', '"format": "other"', "not a maxmargin model"),
        ('"type": "select"', '"type": "os.system"', "part called 'os.system'.* newer release"),
        ('"labels_"', '"predict"', "field called 'predict'.* newer release"),
        ('"verbose"', '"colour"', "field called 'colour'.* newer release"),
        ('"n_neighbors": 3', '"n_neighbors": 3.0', "damaged.*'n_neighbors'"),
        ('"<f8"', '"|O"', "unknown kind of entry"),
        ('"n_neighbors": 3', '"n_neighbors": 3000', "do not agree"),
        ('"n_features_in_": 3', '"n_features_in_": 4', "damaged"),
    ],
)
def test_an_edited_file_is_refused(load, old, new, message):
    data = as_bytes(fitted("graph"))
    with pytest.raises(ValueError, match=message):
        load(with_document(data, json.dumps(document_of(data)).replace(old, new)))


def edits_of(node):
    """Yield the JSON value with each of its entries in turn removed, or set to something else."""
    keys = (
        list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else []
    )
    for key in (
        keys[:2] if isinstance(node, list) and not any(isinstance(v, dict) for v in node) else keys
    ):
        others = [None, "x", [], 0.5, *([node[key] + 1, -1] if type(node[key]) is int else [])]
        for value in [*others, *edits_of(node[key])]:
            (edited := node.copy())[key] = value
            yield edited
        del (edited := node.copy())[key]
        yield edited


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "name", ["1/table", "1/known", "2/table", "2/table_lags", "2/mempm", "2/known"]
)
@pytest.mark.slow
def test_a_file_with_any_one_field_edited_is_refused_or_predicts(name, load):
    data, rows = (SAVED / f"{name}.model").read_bytes(), CASES[name[2:]][1]
    document, n_loaded = document_of(data), 0
    for edited in edits_of(document["model"]):
        try:
            model = load(with_document(data, json.dumps(document | {"model": edited})))
        except ValueError:
            continue
        n_loaded += 1
        assert len(model.predict(rows)) == len(outputs(model, rows)) == len(rows)
    assert n_loaded


def test_a_file_past_the_size_limit_is_refused(load, monkeypatch):
    data = as_bytes(fitted("graph"))
    monkeypatch.setattr(archive, "MAX_UNPACKED", 100)
    with pytest.raises(ValueError, match="limit"):
        load(data)


def test_what_cannot_be_saved_leaves_no_file(tmp_path):
    custom = mm.MPMClassifier(kernel=lambda A, B: A @ B.T).fit(X, LABELS)
    with pytest.raises(ValueError, match="callable kernel"):
        mm.save(custom, tmp_path / "model")
    with pytest.raises(ValueError, match="KMeans cannot be saved"):
        mm.save(mm.TableModel(KMeans(2)).fit(FRAME), tmp_path / "model")
    with pytest.raises(NotFittedError):
        mm.save(mm.LocalSVR(), tmp_path / "model")
    assert not list(tmp_path.iterdir())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = SAVED / str(archive.FORMAT_VERSION)
    folder.mkdir(exist_ok=True)
    for name, (_, rows, _) in CASES.items():
        if not (folder / f"{name}.model").exists():
            mm.save(fitted(name), folder / f"{name}.model")
            (folder / f"{name}.json").write_text(json.dumps(outputs(fitted(name), rows).tolist()))
