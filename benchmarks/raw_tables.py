"""Do the command's defaults give a usable result on tables as analysts get them?"""

import itertools
import json
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import data_path, header, row, run_parts, timed
from quality_sets import names_in
from sklearn.cluster import KMeans
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, OneHotEncoder, PowerTransformer, StandardScaler

from maxmargin import MaxMarginClustering, TableModel

SEEDS = range(3)
MONEY = [
    "annual_income",
    "debt_to_income",
    "total_credit_limit",
    "total_credit_utilized",
    "total_debit_limit",
    "loan_amount",
]


def segments() -> None:
    table = pd.read_csv(data_path("raw/loans.csv.gz"))[MONEY]
    ranks = table.rank()
    header(
        "Four segments of the loans' money",
        ["Method", "Rank variance explained", "ARI between 80% samples", "Between bootstraps"],
    )
    for name, make in {
        "Ours": lambda seed: TableModel(MaxMarginClustering(4, random_state=seed)),
        "Ours, scaled by range": lambda seed: TableModel(
            MaxMarginClustering(4, random_state=seed), scale="range"
        ),
        "PowerTransformer and KMeans": lambda seed: make_pipeline(
            SimpleImputer(strategy="median"),
            PowerTransformer(),
            KMeans(4, n_init=10, random_state=seed),
        ),
    }.items():
        models = list(map(make, range(20)))
        labels = [model.fit_predict(table) for model in models[:3]]
        explained = [
            (ranks.groupby(each).transform("mean").var() / ranks.var()).mean() for each in labels
        ]
        each = [
            _agreement(models, table, **how)
            for how in ({"frac": 0.8}, {"frac": 1, "replace": True})
        ]
        row(name, f"{np.mean(explained):.1%}", *np.round(each, 2))


def _agreement(models: list, table: pd.DataFrame, **how: object) -> float:
    found = [
        m.fit(table.sample(random_state=s, **how)).predict(table) for s, m in enumerate(models)
    ]
    return np.mean([ari(*pair) for pair in itertools.combinations(found, 2)])


def topics() -> None:
    header("ARI from the text alone", ["Set", "Ours", "TF-IDF, SVD and KMeans"])
    table = []
    for name in names_in("topics"):
        frame = pd.read_csv(data_path(f"topics/{name}.csv.gz"))
        k, runs = frame["label"].nunique(), []
        for seed in SEEDS:
            ours = TableModel(MaxMarginClustering(k, random_state=seed), text=["text"])
            peer = make_pipeline(
                TfidfVectorizer(sublinear_tf=True, stop_words="english"),
                TruncatedSVD(100, random_state=seed),
                Normalizer(),
                KMeans(k, n_init=3, random_state=seed),
            )
            found = ours.fit_predict(frame[["text"]]), peer.fit_predict(frame["text"])
            runs.append([100 * ari(frame["label"], labels) for labels in found])
        table.append(np.mean(runs, axis=0))
        row(name, *table[-1].round(1))
    row("Mean", *np.mean(table, axis=0).round(1))


def fit(path: Path, target: str, seed: int) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--target", target, "--model", f"{folder}/m", "--seed", str(seed), "--json"]
        return json.loads(
            subprocess.check_output([sys.executable, "-m", "maxmargin", "fit", path, *options])
        )


def predictions() -> None:
    header(
        "Five folds, with only the target named",
        ["Table", "Measure", "Ours", "Chosen", "Seconds", "Peer", "Its figure"],
    )
    columns = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    for name, target, measure, peer, folds in [
        ("credit_data", "Status", "auc", LogisticRegression(max_iter=1000), StratifiedKFold),
        ("wa_churn", "churn", "auc", LogisticRegression(max_iter=1000), StratifiedKFold),
        ("deliveries", "time_to_delivery", "r2", HistGradientBoostingRegressor(), KFold),
    ]:
        X = pd.read_csv(path := data_path(f"raw/{name}.csv.gz"))
        y, scoring = X.pop(target), "roc_auc" if measure == "auc" else measure
        seconds, ours = zip(
            *(timed(partial(fit, path, target, seed)) for seed in SEEDS), strict=True
        )
        theirs = [
            cross_val_score(
                make_pipeline(columns, peer),
                X,
                y,
                cv=folds(5, shuffle=True, random_state=s),
                scoring=scoring,
            )
            for s in SEEDS
        ]
        figure = np.mean([summary["scores"][measure] for summary in ours])
        chosen = ", ".join(sorted({summary["kernel_choice"]["kernel"] for summary in ours}))
        row(
            name,
            measure,
            f"{figure:.4f}",
            chosen,
            f"{np.median(seconds):.0f}",
            type(peer).__name__,
            f"{np.mean(theirs):.4f}",
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(segments, topics, predictions)
