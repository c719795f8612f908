import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_circles
from sklearn.exceptions import NotFittedError
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import kneighbors_graph

import maxmargin as mm

onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore::maxmargin.MaxMarginWarning")

RNG = np.random.default_rng(0)
BLOBS, THREE = make_blobs(300, 5, cluster_std=[1, 2, 3], random_state=0)
VALUES = np.sin(BLOBS[:, 0]) + BLOBS[:, 1] + RNG.normal(size=300) * (1 + THREE)
RINGS = make_circles(400, noise=0.04, factor=0.5, random_state=0)[0]
STRETCHED = make_blobs(600, random_state=170)[0] @ [[0.6, -0.6], [-0.4, 0.8]]
RARE = np.r_[RNG.normal(size=(1500, 3)), RNG.normal(20, 1, (12, 3))]
WORDS = sparse.random(200, 400, 0.03, "csr", random_state=0)
KERNELS = ["linear", "rbf", "poly", "graph"]
CLASSIFIERS = [mm.MPMClassifier, mm.MinimumErrorMPMClassifier, mm.MaxiMinMarginClassifier]
FEW = {"n_landmarks": 20}
CASES = [
    *((mm.MaxMarginClustering(3, kernel=kernel), BLOBS, None) for kernel in ["auto", *KERNELS]),
    (mm.MaxMarginClustering(), RINGS, None),
    (mm.MaxMarginClustering(3, outliers=0.05), STRETCHED, None),
    (mm.MaxMarginClustering(1), BLOBS, None),
    (mm.MaxMarginClustering(), RARE, None),
    (mm.MaxMarginClustering(4, metric="cosine"), WORDS, None),
    (mm.MaxMarginClustering(5, max_size=0.2), BLOBS, None),
    (mm.MaxMarginClustering(distance_threshold=4), BLOBS, None),
    (mm.MaxMarginClustering(3, metric="precomputed"), pairwise_distances(BLOBS), None),
    (
        mm.MaxMarginClustering(metric="precomputed", distance_threshold=4),
        pairwise_distances(BLOBS),
        None,
    ),
    (
        mm.MultipleKernelClustering(3, views=[[0, 1], [2, 3, 4]], kernels=["auto", "rbf"]),
        BLOBS,
        None,
    ),
    (mm.SVRMMC(max_iter=2, **FEW), BLOBS, None),
    (mm.SVRMMC(variant="paper", max_iter=2), BLOBS, None),
    (mm.SVRMKC(max_iter=2, **FEW), BLOBS, None),
    (mm.SVRM3C(max_iter=2, **FEW), BLOBS, None),
    *(
        (kind(kernel=kernel, probability=True, **FEW), BLOBS, np.array(list("abç"))[THREE])
        for kind in CLASSIFIERS
        for kernel in KERNELS
    ),
    (mm.BiasedMPMClassifier(probability=True), BLOBS, THREE == 2),
    (mm.MPMClassifier(), BLOBS, 7 * (THREE == 2)),
    *((mm.LocalSVR(kernel=kernel, coverage=0.9, **FEW), BLOBS, VALUES) for kernel in KERNELS),
    *((mm.SparseKernelSVR(kernel=kernel, **FEW), BLOBS, VALUES) for kernel in KERNELS[:3]),
]
METHODS = {
    "scores": "decision_function",
    "probabilities": "predict_proba",
    "interval": "predict_interval",
}


def run(model, X, dtype=np.float32):
    exported = mm.to_onnx(model, dtype=dtype)
    onnx.checker.check_model(exported, full_check=True)
    session = runtime.InferenceSession(exported.SerializeToString())
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, {"X": X.astype(dtype)}), strict=True))


@pytest.mark.parametrize(("model", "X", "y"), CASES, ids=[repr(case[0]) for case in CASES])
def test_the_runtime_gives_the_estimators_answers(model, X, y):
    model = clone(model).set_params(random_state=0).fit(X, y)
    X = X.toarray() if sparse.issparse(X) else X
    rows = np.r_[X, X * np.random.default_rng(1).uniform(0.5, 1.5, X.shape)].astype(np.float32)
    found, rows = run(model, rows), rows.astype(float)
    offered = [name for name, method in METHODS.items() if hasattr(model, method)]
    assert list(found) == ["prediction", *offered[: 1 + (hasattr(model, "link_"))]]
    expected = model.predict(rows)
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(found.pop("prediction"), expected, atol=1e-6)
    else:
        assert found.pop("prediction").tolist() == expected.tolist()
    for name, values in found.items():
        np.testing.assert_allclose(values, getattr(model, METHODS[name])(rows), 1e-6, 1e-4)


def test_float64_keeps_values_near_a_billion_apart_and_columns_are_named():
    frame = pd.DataFrame(BLOBS + 1e9, columns=list("abcde"))
    model = mm.MaxMarginClustering(3, kernel="rbf", random_state=0).fit(frame)
    assert np.array_equal(run(model, frame.to_numpy(), np.float64)["prediction"], model.labels_)
    assert mm.to_onnx(model).metadata_props[0].value == '["a", "b", "c", "d", "e"]'


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (mm.TableModel(mm.MaxMarginClustering()), BLOBS, "Export its estimator_"),
        (KMeans(2), BLOBS, "not a KMeans"),
        (mm.MaxMarginClustering(kernel=lambda A, B: A @ B.T), BLOBS, "Python function"),
        (
            mm.MaxMarginClustering(metric="precomputed"),
            kneighbors_graph(BLOBS, 9, mode="distance"),
            "Links node",
        ),
    ],
)
def test_what_has_no_form_in_onnx_is_named(model, X, message):
    with pytest.raises(ValueError, match=message):
        mm.to_onnx(model.fit(X))


def test_an_unfitted_estimator_is_refused():
    with pytest.raises(NotFittedError):
        mm.to_onnx(mm.LocalSVR())
