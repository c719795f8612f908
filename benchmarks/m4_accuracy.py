"""With its defaults, is M4 as accurate as a cross-validated SVM? And LSVR as SVR?"""

import warnings

import numpy as np
import pandas as pd
from common import data_path, header, load_table, row
from joblib import Parallel, delayed
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.model_selection import GridSearchCV, StratifiedKFold, TimeSeriesSplit, cross_val_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from maxmargin import LocalSVR, MaxiMinMarginClassifier, MPMClassifier, SparseKernelSVR

# M4, SVM and MPM, linear and then Gaussian, in per cent, from the slides' table.
SLIDES = {
    "twonorm": (96.5, 95.1, 97.6, 96.5, 96.1, 97.6),
    "breast": (97.5, 96.6, 96.9, 97.5, 96.7, 96.9),
    "ionosphere": (87.7, 86.9, 84.8, 94.5, 94.2, 92.3),
    "pima": (77.7, 77.9, 76.1, 77.6, 78.0, 76.2),
    "sonar": (77.6, 76.2, 75.5, 84.9, 86.5, 87.3),
    "vote": (96.1, 95.1, 94.8, 96.2, 95.9, 94.6),
    "heart": (86.6, 84.1, 83.2, 86.2, 83.8, 83.1),
}
OTHERS = "echocardiogram spectf haberman liver musk_clean1 australian german krvskp spambase adult"
MOST_ROWS = 2000  # The SVM's search is too slow on more.


def score_fold(X: np.ndarray, y: np.ndarray, train: np.ndarray, test: np.ndarray) -> list[float]:
    warnings.simplefilter("ignore")
    train = np.random.default_rng(0).permutation(train)[:MOST_ROWS]
    X = StandardScaler().fit(X[train]).transform(X)
    widths = np.array([0.1, 0.3, 1, 3]) / X.shape[1]
    models = [
        MaxiMinMarginClassifier(random_state=0),
        GridSearchCV(SVC(kernel="linear"), {"C": [0.003, 0.03, 0.3, 3]}, cv=3),
        MPMClassifier(random_state=0),
        MaxiMinMarginClassifier(kernel="rbf", random_state=0),
        GridSearchCV(SVC(), {"C": [0.3, 3, 30], "gamma": widths}, cv=3),
        MPMClassifier(kernel="rbf", random_state=0),
    ]
    return [100 * model.fit(X[train], y[train]).score(X[test], y[test]) for model in models]


def classifiers(title: str, sets: dict[str, tuple[float, ...] | None]) -> None:
    header(title, ["Set", "Linear M4", "Linear SVM", "Linear MPM", "RBF M4", "RBF SVM", "RBF MPM"])
    results = []
    for name, published in sets.items():
        X, y = load_table(name)
        folds = list(StratifiedKFold(10, shuffle=True, random_state=0).split(X, y))
        folds = folds[:4] if len(y) > MOST_ROWS else folds
        results.append(np.mean(Parallel(-1)(delayed(score_fold)(X, y, *f) for f in folds), axis=0))
        theirs = [f" ({value})" for value in published] if published else [""] * 6
        row(name, *(f"{a:.1f}{b}" for a, b in zip(results[-1], theirs, strict=True)))
    row("mean", *(f"{value:.2f}" for value in np.mean(results, axis=0)))


def unequal_spreads() -> None:
    rng, y, errors = np.random.default_rng(0), np.arange(10_030) % 2, []
    for _ in range(200):
        X = rng.normal(size=(len(y), 2)) * (1 + 3 * y[:, None]) + [[14, 0]] * y[:, None]
        models = MaxiMinMarginClassifier(), SVC(kernel="linear")
        errors.append([1 - m.fit(X[:30], y[:30]).score(X[30:], y[30:]) for m in models])
    header("Gaussian classes with spreads 1 and 4, 30 rows, 200 trials", ["M4 error", "SVM error"])
    row(*(f"{error:.2%}" for error in np.mean(errors, axis=0)))


def regressors() -> None:
    header("Walk-forward mean absolute error", ["Series", "LSVR", "SVR", "Training median"])
    for name in ("sunspots", "sp500", "nasdaq", "wti_oil"):
        values = pd.read_csv(data_path(f"series/{name}.csv.gz"))["value"].to_numpy()
        values = (values if name == "sunspots" else np.diff(np.log(values)))[-2500:]
        lagged = sliding_window_view(values / values.std(), 7)
        X, y, folds = lagged[:, :-1], lagged[:, -1], TimeSeriesSplit(5)
        errors = [
            -cross_val_score(model, X, y, cv=folds, scoring="neg_mean_absolute_error").mean()
            for model in (LocalSVR(neighborhood="causal", random_state=0), SVR(kernel="linear"))
        ]
        plain = np.mean([np.abs(y[b] - np.median(y[a])).mean() for a, b in folds.split(X)])
        row(name, *(f"{error:.3f}" for error in [*errors, plain]))


def weekly_cycle() -> None:
    riders = pd.read_csv(data_path("raw/chicago.csv.gz"))["ridership"].to_numpy()
    lagged = sliding_window_view(riders, 15)
    X, y = lagged[:, :-1], lagged[:, -1]
    header("Chicago's last 365 days, from 14 lags", ["Method", "Mean absolute error"])
    for model in (LocalSVR(), LocalSVR(neighborhood="causal"), SparseKernelSVR()):
        name = repr(model)
        predicted = model.set_params(random_state=0).fit(X[:-365], y[:-365]).predict(X[-365:])
        row(name, f"{np.abs(predicted - y[-365:]).mean():.2f}")
    row("the same day of the last week", f"{np.abs(X[-365:, -7] - y[-365:]).mean():.2f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    classifiers("The slides' sets, with their figures in brackets", SLIDES)
    classifiers("The other two-class tables", dict.fromkeys(OTHERS.split()))
    unequal_spreads()
    regressors()
    weekly_cycle()
