"""How fast is the linear MPM, and do Huang's two MEMPM tables reproduce?"""

import warnings
from functools import partial
from pathlib import Path

import numpy as np
from common import data_path, header, load_table, peak_growth, row, timed
from matplotlib.figure import Figure
from sklearn.datasets import load_svmlight_file
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import recall_score
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from maxmargin import MaxMarginWarning, MinimumErrorMPMClassifier, MPMClassifier

# MEMPM's bound and accuracy, then MPM's, in per cent, from the slides' Tables 2 and 3.
SLIDES = {
    "linear": {
        "twonorm": (80.1, 97.9, 80.1, 97.9),
        "breast": (86.7, 96.9, 84.4, 97.0),
        "ionosphere": (74.5, 88.5, 63.4, 84.8),
        "pima": (41.3, 76.8, 32.0, 76.1),
        "heart": (56.3, 84.2, 54.9, 83.2),
        "vote": (83.9, 94.9, 83.8, 94.8),
    },
    "rbf": {
        "twonorm": (91.7, 97.9, 91.7, 97.9),
        "breast": (89.9, 96.9, 89.9, 96.9),
        "ionosphere": (89.4, 93.8, 89.0, 92.2),
        "pima": (41.4, 77.0, 32.1, 76.2),
        "heart": (58.0, 83.9, 57.4, 83.1),
        "vote": (84.7, 94.7, 84.4, 94.6),
    },
}


def speed() -> None:
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1_000_000)
    X = rng.standard_normal((len(y), 50)) + 0.3 * y[:, None]
    header(f"1M × 50 float64 ({X.nbytes / 1e6:.0f} MB)", ["Method", "Seconds", "Extra MB"])
    for model in (MPMClassifier(), LinearDiscriminantAnalysis(solver="lsqr")):
        fit = partial(model.fit, X, y)
        memory = peak_growth(fit)
        row(model, f"{timed(fit, 5)[0]:.2f}", f"{memory:.0f}")


def wide() -> None:
    X, y = load_svmlight_file(str(data_path("tables/newsgroups_rec.svmlight.gz")))
    X, X_test, y, y_test = train_test_split(TfidfTransformer().fit_transform(X), y, random_state=0)
    header("Newsgroups, TF-IDF, 4 classes", ["Method", "Seconds", "Extra MB", "Accuracy"])
    for model in (MPMClassifier(), LinearSVC()):
        fit = partial(model.fit, X, y)
        memory = peak_growth(fit)
        row(model, f"{timed(fit)[0]:.2f}", f"{memory:.0f}", f"{model.score(X_test, y_test):.1%}")


def measure(model: MPMClassifier, name: str) -> np.ndarray:
    """Return the bounds, then the test accuracies, each as class 0, class 1 and overall."""
    X, y = load_table(name)
    results = []
    for train, test in StratifiedKFold(10, shuffle=True, random_state=0).split(X, y):
        scaled = StandardScaler().fit(X[train]).transform(X)
        bounds = model.fit(scaled[train], y[train]).worst_case_accuracy_
        recalls = recall_score(y[test], model.predict(scaled[test]), average=None)
        shares = np.unique(y[train], return_counts=True)[1] / len(train)
        results.append([[*values, values @ shares] for values in (bounds, recalls)])
    return 100 * np.mean(results, axis=0)


def tables(picture: str) -> None:
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    axes = figure.subplots(1, 3, sharey=True)
    for (kernel, published), marker in zip(SLIDES.items(), "o^", strict=True):
        columns = ["Set", "MEMPM bound", "MEMPM accuracy", "MPM bound", "MPM accuracy"]
        header(f"{kernel}: ours, with the slides' in brackets", columns)
        points = []
        for name, theirs in published.items():
            mempm, mpm = (
                measure(kind(kernel=kernel, random_state=0), name)
                for kind in (MinimumErrorMPMClassifier, MPMClassifier)
            )
            ours = [*mempm[:, 2], *mpm[:, 2]]
            row(name, *(f"{a:.1f} ({b})" for a, b in zip(ours, theirs, strict=True)))
            points.append(mempm)
        for ax, (bounds, accuracies) in zip(axes, np.transpose(points, (2, 1, 0)), strict=True):
            ax.scatter(bounds, accuracies, marker=marker, label=kernel, clip_on=False)
    for ax, title in zip(axes, ["First class", "Second class", "Overall"], strict=True):
        ax.plot([0, 100], [0, 100], color="grey", linewidth=1, label="bound = accuracy")
        ax.set(title=title, xlabel="MEMPM's plug-in bound, %", xlim=(0, 100), ylim=(40, 100))
    axes[0].set_ylabel("Test accuracy, %")
    axes[0].legend(loc="lower left")
    figure.savefig(picture, dpi=90)


if __name__ == "__main__":
    warnings.simplefilter("ignore", MaxMarginWarning)
    speed()
    wide()
    Path("build").mkdir(exist_ok=True)
    tables("build/minimax-bounds.png")
