import io
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure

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
