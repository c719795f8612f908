"""How fast are M4 and Local SVR beside a cone solver, liblinear and libsvm?"""

from functools import partial

import cvxpy as cp
import numpy as np
from common import header, load_table, row, timed
from sklearn.datasets import make_blobs, make_classification
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from maxmargin import LocalSVR, MaxiMinMarginClassifier
from maxmargin.regress.neighborhoods import average_neighbors


def compare(problem: str, ours: float, peer: str, theirs: float, quality: str) -> None:
    row(problem, f"{ours:.3g}", peer, f"{theirs:.3g}", f"{theirs / ours:.3g}", quality)


def against_cone_program(
    problem: str, seconds: float, found: float, objective: cp.Expression
) -> None:
    theirs, optimum = timed(partial(cp.Problem(cp.Minimize(objective)).solve, cp.CLARABEL))
    compare(
        problem, seconds, "cvxpy", theirs, f"objectives differ by {abs(found / optimum - 1):.0e}"
    )


def linear() -> None:
    X, y = make_classification(10_000, 50, n_informative=20, random_state=0)
    seconds, model = timed(partial(MaxiMinMarginClassifier(random_state=0).fit, X, y), 25)
    S, share = np.array([np.cov(X[y == c].T, bias=True) for c in (0, 1)]), model.shrinkage_[0]
    S = (1 - share) * S + share * np.eye(50) * np.trace(S.mean(axis=0)) / 50
    w, b = cp.Variable(50), cp.Variable()
    penalty = cp.square(sum(cp.norm(root.T @ w) for root in np.linalg.cholesky(S))) / 8
    loss = model.C_[0] * cp.sum(cp.pos(1 - cp.multiply(2 * y - 1, X @ w + b)))
    against_cone_program("linear M4, 10k × 50", seconds, model.objective_[0], penalty + loss)

    X, y = make_classification(150_000, 50, n_informative=20, random_state=0)
    against_svm("linear M4, 100k × 50", "linear", LinearSVC(), X, y, 100_000, repeats=5)


def against_svm(
    problem: str, kernel: str, svm: SVC, X: np.ndarray, y: np.ndarray, n: int, repeats: int = 1
) -> None:
    X = StandardScaler().fit(X[:n]).transform(X)
    models = MaxiMinMarginClassifier(kernel=kernel, random_state=0), svm
    ours, theirs = (timed(partial(model.fit, X[:n], y[:n]), repeats)[0] for model in models)
    (a, our_score), (b, their_score) = (timed(partial(m.score, X[n:], y[n:])) for m in models)
    scores = f"{our_score:.2%} against {their_score:.2%}"
    compare(problem, ours, str(svm), theirs, scores)
    if kernel == "rbf":
        compare(f"and predicting {len(y) - n:,} rows", ours + a, str(svm), theirs + b, "")


def many_classes() -> None:
    sets = {
        "blobs, 5k × 20": make_blobs(7000, 20, centers=100, cluster_std=5, random_state=0),
        "blobs, 5k × 5": make_blobs(7000, 5, centers=100, random_state=0),
        "overlapping, 5k × 50": make_classification(
            7000, 50, n_informative=20, n_classes=100, n_clusters_per_class=1, random_state=0
        ),
    }
    for name, (X, y) in sets.items():
        against_svm(f"linear M4, 100 classes, {name}", "linear", LinearSVC(), X, y, 5000, 5)


def local_svr() -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 20))
    y = X @ rng.normal(size=20) + 2 * rng.normal(size=5000)
    for kind in ("centered", "nearest"):
        seconds, model = timed(
            partial(LocalSVR(tube_scale=0.5, neighborhood=kind, random_state=0).fit, X, y), 25
        )
        average = average_neighbors(X, kind, 3, None)
        roots = np.zeros((5000, 7, 20))
        for i, members in enumerate(np.split(average.indices, average.indptr[1:-1])):
            roots[i, : len(members)] = (X[members] - X[members].mean(0)) / len(members) ** 0.5
        w, b = cp.Variable(20), cp.Variable()
        s = cp.norm(cp.reshape(roots.reshape(-1, 20) @ w, (5000, 7), order="C"), axis=1)
        loss = cp.sum(cp.maximum(cp.abs(y - X @ w - b), model.tube_scale_ * s)) / 5000
        objective = loss + model.alpha_ / 2 * cp.sum_squares(w)
        against_cone_program(f"LSVR, {kind}, 5k × 20", seconds, model.objective_, objective)


if __name__ == "__main__":
    header("Whole fits", ["Problem", "Seconds", "Peer", "Its seconds", "Ratio", "Result"])
    linear()
    local_svr()
    many_classes()
    against_svm("RBF M4, Adult, 32,561 rows", "rbf", SVC(), *load_table("adult"), 32_561)
    against_svm("RBF M4, Letter, 16,000 rows", "rbf", SVC(), *load_table("letter"), 16_000, 3)
