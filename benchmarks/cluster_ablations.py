"""What does each part of the automatic method earn? Take one out at a time, and measure again."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import product
from unittest.mock import patch

import numpy as np
from cluster_peers import k_means
from cluster_quality import ours, score
from common import header, row
from joblib import Parallel, delayed
from quality_sets import GROUPS

# A worker gets a module by its name, but would get a copy of an object from it.
from maxmargin.cluster.automatic import choice, tuning

COLUMNS = ["design", "generated", "toys", "spirals", "shapes", "topics", "broad and tight"]


def without_ways(word: str) -> AbstractContextManager:
    every = choice.WAYS
    return patch.dict(
        every, {kind: [w for w in every[kind] if word not in w.name] for kind in every}
    )


def tuned(**constants: float) -> AbstractContextManager:
    return patch.dict(vars(tuning.TUNING), constants)


ABLATIONS: dict[str, Callable[[], AbstractContextManager]] = {
    "nothing": nullcontext,
    "the Gaussian mixture": partial(without_ways, "mixture"),
    "its limit on doubt": partial(tuned, most_doubt=1),
    "dense regions, merged or not": partial(without_ways, "dense"),
    "merged dense regions": partial(without_ways, "merged"),
    "wide gaps": partial(tuned, wide_gap=np.inf),
    "the test for hollows": partial(tuned, hollow_share=-1),
    "linked pieces": partial(without_ways, "linked"),
    "smoothed rows": partial(without_ways, "smoothed"),
    "refining on the graph": partial(tuned, refine_rounds=0, level_rounds=0),
    "the kind for categories": partial(tuned, flag_share=2),
}


def within(ablation: str, run: Callable[[], float]) -> float:
    with ABLATIONS[ablation]():
        return run()


def ari_on(load: Callable) -> float:
    return score(ours, *load(), seed=0)


def is_compact(law: str, n_rows: int, n_columns: int, k: int) -> float:
    """Return 100 if the clusters of a gapless cloud are within 5% of KMeans' sum of squares."""
    rng = np.random.default_rng([n_rows, n_columns, k])
    draw = {"normal": rng.normal, "uniform": rng.uniform, "skewed": partial(rng.gamma, 3)}[law]
    X = draw(size=(n_rows, n_columns))
    mine, theirs = (
        sum(np.sum(labels == p) * X[labels == p].var(axis=0).sum() for p in range(k))
        for labels in (ours(X, k, 0), k_means(X, k, 0))
    )
    return 100.0 * (mine < 1.05 * theirs)


if __name__ == "__main__":
    clouds = product(["normal", "uniform", "skewed"], [200, 2000], [1, 2, 3, 6], [2, 4, 6])
    columns = [[partial(ari_on, load) for load in GROUPS[group].values()] for group in COLUMNS]
    columns.append([partial(is_compact, *cloud) for cloud in clouds])
    header(
        "Mean ARI at one seed, and the share of compact clouds",
        ["Without", *COLUMNS, "compact clouds"],
    )
    for name in ABLATIONS:
        scores = [Parallel(-1)(delayed(within)(name, run) for run in runs) for runs in columns]
        row(name, *(f"{np.mean(each):.1f}" for each in scores))
