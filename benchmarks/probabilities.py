"""Are the classifiers' probabilities as good as logistic regression's, and a calibrated SVC's?"""

import warnings

import numpy as np
from common import header, load_table, row
from joblib import Parallel, delayed
from m4_accuracy import MOST_ROWS, OTHERS, SLIDES
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import maxmargin as mm

OURS = {
    "MPM": mm.MPMClassifier,
    "BMPM": mm.BiasedMPMClassifier,
    "MEMPM": mm.MinimumErrorMPMClassifier,
    "M4": mm.MaxiMinMarginClassifier,
}
PEERS = {"linear": LogisticRegression(), "rbf": CalibratedClassifierCV(SVC(), ensemble=False)}


def score_fold(
    kernel: str, X: np.ndarray, y: np.ndarray, train: np.ndarray, test: np.ndarray
) -> list[float]:
    warnings.simplefilter("ignore")
    train = np.random.default_rng(0).permutation(train)[:MOST_ROWS]
    X = StandardScaler().fit(X[train]).transform(X)
    models = [make(kernel=kernel, probability=True, random_state=0) for make in OURS.values()]
    fitted = (model.fit(X[train], y[train]) for model in [PEERS[kernel], *models])
    return [brier_score_loss(y[test], model.predict_proba(X[test])[:, 1]) for model in fitted]


def report(kernel: str) -> None:
    header(f"Brier scores over five folds, {kernel}", ["Set", str(PEERS[kernel]), *OURS])
    results = []
    for name in [*SLIDES, *OTHERS.split()]:
        X, labels = load_table(name)
        y = np.unique(labels, return_inverse=True)[1]
        folds = StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)
        scores = Parallel(-1)(delayed(score_fold)(kernel, X, y, *fold) for fold in folds)
        results.append(np.mean(scores, axis=0))
        row(name, *(f"{score:.4f}" for score in results[-1]))
    means = np.mean(results, axis=0)
    row("mean", *(f"{score:.4f}" for score in means))
    row("over the peer's", *(f"{score / means[0]:.3f}" for score in means))


if __name__ == "__main__":
    for each in PEERS:
        report(each)
