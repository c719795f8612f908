import csv
import sqlite3

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from maxmargin import (
    MaxMarginClustering,
    MaxMarginWarning,
    MPMClassifier,
    TableModel,
    cluster_rules,
)
from maxmargin.table.columns import Columns
from maxmargin.table.explain.rules import find_rules

PLANS = ["O'Brien", "o'brien ", 'say "hi"', "'); DROP TABLE t; --", "50%_\\", "naïve", None, "N/A"]


def fit(table, k, **settings):
    return TableModel(MaxMarginClustering(k, random_state=0), **settings).fit(table)


def awkward(seed, n_rows=400):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            'the "spend"': np.where(
                rng.random(n_rows) < 0.2, np.nan, rng.lognormal(3, 1, n_rows).round(2)
            ),
            "select": rng.integers(-3, 4, n_rows),
            "it's plan": rng.choice(np.array(PLANS, object), n_rows),
            "active": rng.random(n_rows) < 0.4,
            "since": (np.datetime64("2024-01-01") + rng.integers(0, 99, n_rows)).astype(str),
        }
    )


@settings(max_examples=8)
@given(st.integers(0, 1000))
@pytest.mark.slow
def test_databases_give_the_rules_own_answer(tmp_path_factory, seed):
    """Random clusters make the rules ask every kind of question."""
    frame, path = awkward(seed), tmp_path_factory.mktemp("sql") / "t.csv"
    frame.to_csv(path, index=False)
    with path.open(encoding="utf-8", newline="") as stream:
        header, *cells = csv.reader(stream)
    texts = pd.DataFrame(cells, columns=header)
    model, labels = (
        fit(texts, 2, numeric=["since"]),
        np.random.default_rng(seed).integers(3, size=400),
    )
    rules = find_rules(model, Columns.of(texts), labels, 60, 0)
    assert len(rules.rules) > 8
    assert sum(rule.holds(Columns.of(texts)).sum() for rule in rules.rules) == len(frame)
    query, expected = f"SELECT {rules.to_sql()} FROM t", [(n,) for n in rules.predict(texts)]
    for table in (frame, texts):
        with sqlite3.connect(":memory:") as database:
            table.to_sql("t", database)
            assert database.execute(query).fetchall() == expected
    with duckdb.connect() as database:
        for options in ("", ", all_varchar = true"):
            database.execute(f"CREATE OR REPLACE TABLE t AS FROM read_csv(?{options})", [str(path)])
            assert database.execute(query).fetchall() == expected


def test_rules_are_in_the_tables_own_units_and_send_gaps_where_the_model_does():
    rng = np.random.default_rng(0)
    spend = np.r_[rng.uniform(10, 40, 300), rng.uniform(900, 1200, 100)]
    table = pd.DataFrame({"spend": np.where(np.arange(400) % 100, spend, np.nan), "id": range(400)})
    model = fit(table, 2, scale="range")
    with pytest.warns(MaxMarginWarning, match="Filled"):
        rules = cluster_rules(model, table)
    assert list(map(str, rules.rules)) == ["(spend <= 500 or empty)", "spend > 500"]
    assert np.array_equal(rules.predict(table), model.labels_)
    assert (rules.accuracy, rules.n_held) == (1, 100)


def test_accuracy_is_of_rows_that_did_not_shape_the_rules():
    X = np.random.default_rng(0).normal(size=(200, 50))
    labels = np.random.default_rng(1).integers(2, size=200)
    rules = find_rules(None, Columns.of(X), labels, 100, 0)
    assert np.mean(rules.predict(X) == labels) > 0.8
    assert rules.accuracy < 0.65


def test_clusters_that_no_short_rule_describes_are_a_warning():
    X = np.random.default_rng(0).normal(size=(1000, 60))
    with pytest.warns(MaxMarginWarning, match="No short rules describe"):
        rules = cluster_rules(MaxMarginClustering(4, random_state=0).fit(X), X)
    assert len(rules.rules) <= 12


def test_a_pipeline_gets_rules_in_its_inputs_units():
    frame = pd.DataFrame({"age": [20, 22, 24, 26] * 9 + [60, 62] * 9})
    model = make_pipeline(StandardScaler(), KMeans(2, random_state=0)).fit(frame)
    assert set(map(str, cluster_rules(model, frame).rules)) == {"age <= 40", "age > 40"}


def test_topics_get_rules_on_words():
    texts = [
        f"my {topic} is item{n % 9}"
        for n in range(40)
        for topic in ("CARD got lost", "refund came late")
    ]
    model = fit(frame := pd.DataFrame({"note": texts}), 2, text=["note"])
    rules = cluster_rules(model, frame)
    with sqlite3.connect(":memory:") as database:
        frame.to_sql("t", database)
        found = database.execute(f"SELECT {rules.to_sql()} FROM t").fetchall()
    assert np.array_equal(np.ravel(found), model.labels_)


def test_other_models_and_few_rows_are_refused():
    with pytest.raises(ValueError, match="this is a MPMClassifier"):
        cluster_rules(MPMClassifier(), [[0]])
    with pytest.raises(ValueError, match="8 rows or more"):
        cluster_rules(fit(table := {"x": [0.5, 1, 8, 9]}, 2), table)
