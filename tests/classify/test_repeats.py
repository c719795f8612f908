import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.dummy import DummyClassifier

from maxmargin import BiasedMPMClassifier, MaxMarginWarning, certify

RNG = np.random.default_rng(0)
Y = np.arange(300) % 2
X = RNG.normal(size=(300, 4)) + Y[:, None]
COPIES = {"five of each": np.repeat(np.arange(300), 5), "resampled": RNG.integers(300, size=600)}
ANY = DummyClassifier().fit(X, Y)


@pytest.mark.parametrize("rows", COPIES.values(), ids=COPIES)
@pytest.mark.parametrize(
    "form", [np.asarray, sparse.csr_array, lambda X: pd.DataFrame(X).astype(str)]
)
def test_certify_warns_of_copies(rows, form):
    with pytest.warns(MaxMarginWarning, match="needs independent rows"):
        certify(ANY, form(X[rows]), Y[rows])


@pytest.mark.parametrize("rows", COPIES.values(), ids=COPIES)
def test_a_confident_threshold_warns_of_copies(rows):
    with pytest.warns(MaxMarginWarning, match="needs independent rows"):
        BiasedMPMClassifier(confidence=0.95, random_state=0).fit(X[rows], Y[rows])


def test_categories_that_repeat_by_chance_get_no_warning(recwarn):
    rng = np.random.default_rng(0)
    for n_rows in rng.choice([50, 300, 3000], 60):
        sizes = rng.integers(2, 9, rng.integers(1, 7))
        cells = [rng.choice(k, n_rows, p=rng.dirichlet(np.ones(k))) for k in sizes]
        certify(ANY, np.column_stack(cells), rng.integers(2, size=n_rows))
    assert not recwarn.list
