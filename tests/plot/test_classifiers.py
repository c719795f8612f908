import io
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.neighbors import NearestNeighbors

from maxmargin import MPMClassifier, plot

MODEL = MPMClassifier.from_moments([[0.0], [6.0]], [[[1.0]], [[4.0]]], classes=[r"$\bad$", "b"])


def test_the_curve_and_the_models_point_are_drawn_whatever_the_labels():
    ax = Figure().subplots()
    assert plot.tradeoff_curve(MODEL, ax=ax) is ax
    ax.figure.savefig(io.BytesIO())
    curve, point = ax.lines
    assert np.array_equal(curve.get_xydata(), MODEL.tradeoff_curve())
    np.testing.assert_allclose(point.get_xydata(), [[0.8, 0.8]])


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install .*\[plot\]"):
        plot.tradeoff_curve(MODEL)


def test_the_map_parts_clusters_that_no_plane_parts():
    y = np.arange(300) % 10
    X = 12 * np.eye(10)[y] + np.random.default_rng(0).normal(size=(300, 10))
    (dots,) = plot.cluster_map(X, y, ax=Figure().subplots()).collections
    nearest = NearestNeighbors(n_neighbors=1).fit(dots.get_offsets()).kneighbors()[1][:, 0]
    assert (dots.get_facecolors()[nearest] == dots.get_facecolors()).all()


def test_the_roc_curve_is_of_the_rarer_class_and_names_its_area():
    ax = plot.roc_curve(list("aabbb"), [0, 3, 2, 4, 5], ["a", "b"], ax=Figure().subplots())
    assert [text.get_text().strip() for text in ax.get_legend().texts] == ["a: area 0.833"]
