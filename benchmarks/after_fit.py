"""How well do short rules describe four segments, and how long does one row's `predict` take?"""

import timeit
import warnings
from functools import partial

import numpy as np
import pandas as pd
from common import data_path, header, row
from quality_sets import TOYS, WIDE, topic
from sklearn.cluster import KMeans

from maxmargin import MaxMarginClustering, TableModel, cluster_rules


def rules() -> None:
    header("Rules for four segments", ["Table", "Rules", "Held-out rows placed rightly"])
    for name in ("loans", "wa_churn", "cdnow_1998_04"):
        table = pd.read_csv(data_path(f"raw/{name}.csv.gz"))
        found = cluster_rules(TableModel(MaxMarginClustering(4, random_state=0)).fit(table), table)
        row(name, len(found.rules), f"{found.accuracy:.1%}")


def one_row() -> None:
    header("One row's predict, in µs", ["Set", "Method", "Ours", "KMeans", "Ratio"])
    sets = {name: WIDE[name] for name in ("satellite", "pendigits", "letter", "mnist_5k")}
    sets |= {"moons": TOYS["moons 3000"], "banking77": partial(topic, "banking77")}
    for name, load in sets.items():
        X, y = load()
        k = len(np.unique(y))
        models = [kind(k, random_state=0).fit(X) for kind in (MaxMarginClustering, KMeans)]
        ours, theirs = (
            min(timeit.repeat(partial(model.predict, X[:1]), number=100, repeat=9)) * 1e4
            for model in models
        )
        row(name, models[0].method_, f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.2f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rules()
    one_row()
