"""M4, the SVM and the MPM on classes that differ in spread, in direction, and in both.

python m4_toys.py OUT.png
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from sklearn.svm import SVC

from maxmargin import MaxiMinMarginClassifier, MPMClassifier

# For each class, its centre and the matrix that shapes its cloud.
CASES = {
    "Spread differs": [([-3, 0], np.diag([0.3, 0.6])), ([4, 0], np.diag([1.2, 2.4]))],
    "Direction differs": [([-3, 0], np.diag([0.4, 1.6])), ([4, 0], np.diag([1.6, 0.4]))],
    "Both differ": [([-3, 0], np.diag([0.2, 0.9])), ([4, 0], np.array([[1.6, 1.2], [-0.4, 0.5]]))],
}
MODELS = {
    "M4": (MaxiMinMarginClassifier(C=np.inf, shrinkage=0), "-"),
    "SVM": (SVC(kernel="linear", C=1e6), "--"),
    "MPM": (MPMClassifier(ridge=0), ":"),
}

rng = np.random.default_rng(1)
figure = Figure(figsize=(10, 3.3), layout="constrained")
for ax, (title, classes) in zip(figure.subplots(1, 3), CASES.items(), strict=True):
    X = np.concatenate([centre + rng.normal(size=(60, 2)) @ shape for centre, shape in classes])
    y = np.repeat([0, 1], 60)
    ax.scatter(*X.T, c=np.where(y, "C1", "C0"), s=10)
    for name, (model, style) in MODELS.items():
        (across, up), constant = model.fit(X, y).coef_[0], model.intercept_[0]
        heights = np.array([-6.0, 6.0])
        ax.plot(-(up * heights + constant) / across, heights, style, color="black", label=name)
    ax.set(title=title, xlim=(-6, 9), ylim=(-6, 6), aspect="equal")
ax.legend(loc="lower right")
figure.savefig(sys.argv[1], dpi=90)
