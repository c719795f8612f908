"""The automatic count of topics, in sentence vectors and in words."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.preprocessing import normalize

from maxmargin import MaxMarginClustering, MaxMarginWarning
from maxmargin.cluster import recipes


def sentence_vectors(topics, rng):
    """Each is a direction that all share, plus its topic's, plus noise that is twice as long."""
    common, own = rng.normal(size=384), rng.normal(size=(topics.max() + 1, 384))
    return normalize(common + own[topics] + 2 * rng.normal(size=(len(topics), 384)))


def word_counts(topics, rng):
    """Each text has 40 words. About 70% are its topic's, and the rest are any of 3000."""
    chances = 0.7 * rng.dirichlet(np.full(3000, 0.05), topics.max() + 1) + 0.3 / 3000
    return sparse.csr_array(normalize(rng.multinomial(40, chances[topics])))


@pytest.fixture
def taken(monkeypatch):
    """The recipes that a fit takes."""
    taken, embed = set(), recipes.embed

    def record(*arguments):
        embedding = embed(*arguments)
        taken.add(embedding.recipe)
        return embedding

    monkeypatch.setattr(recipes, "embed", record)
    return taken


@pytest.mark.parametrize("n_topics", [3, 8, 20])
@pytest.mark.parametrize(
    ("make", "recipe"),
    [(sentence_vectors, recipes.VECTORS), (word_counts, recipes.WORDS)],
    ids=["vectors", "words"],
)
def test_topics_of_uneven_sizes_are_counted(make, recipe, n_topics, taken):
    rng, sizes = np.random.default_rng(0), np.linspace(1, 3, n_topics)
    topics = rng.choice(n_topics, 1000, p=sizes / sizes.sum())
    model = MaxMarginClustering("auto", random_state=0).fit(make(topics, rng))
    assert taken == {recipe}
    assert model.n_clusters_ == n_topics
    assert ari(topics, model.labels_) > 0.95


@pytest.mark.parametrize("make", [sentence_vectors, word_counts])
def test_one_topic_is_not_divided(make):
    X = make(np.zeros(600, int), np.random.default_rng(0))
    with pytest.warns(MaxMarginWarning, match="no clusters"):
        assert MaxMarginClustering("auto", random_state=0).fit(X).n_clusters_ == 1
