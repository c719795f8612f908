import numpy as np
import pytest
from scipy import sparse

from maxmargin.cluster.spectral.choice import separations
from maxmargin.cluster.spectral.embedding import embed
from maxmargin.cluster.spectral.margin import MarginStep
from maxmargin.kernels.base import LinearKernel
from maxmargin.rows.sampling import draw_sample
from maxmargin.rows.sources import ArraySource


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_separation_is_the_distance_over_the_two_weighted_spreads(form):
    # The means are 1, 10 and 40, and the standard deviations are 2, 1 and 5.
    x, weight = np.array([0.0, 5, 9, 11, 35, 45]), np.array([4.0, 1, 1, 1, 2, 2])
    source = ArraySource(form(np.outer(x, [0.6, 0.8])), y=np.arange(6) // 2, weight=weight)
    sample = draw_sample(source, 6, 0)
    np.testing.assert_allclose(separations(sample.X, sample, sample.y, 3), [3, 3, 5])


def test_relabelling_agrees_with_the_scorer_over_many_tiles():
    k, X = 200, np.random.default_rng(0).normal(size=(3000, 4))
    sample = draw_sample(ArraySource(X), len(X), 0)
    step = MarginStep(sample, embed(sample, LinearKernel(), k, 0, 1), k)
    labels = np.arange(len(sample)) % k
    np.testing.assert_array_equal(step.relabel(labels), step.fit(labels)(sample.X).argmax(axis=1))
