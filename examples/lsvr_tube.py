"""Local SVR's tube beside SVR's, on a generated series with calm and stormy spells.

python lsvr_tube.py OUT.png
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
from sklearn.svm import SVR

from maxmargin import LocalSVR

volatility = np.where(np.arange(600) // 60 % 2, 1.0, 0.2)
series = lfilter([1], [1, -1.3, 0.6], volatility * np.random.default_rng(0).normal(size=600))
lagged = sliding_window_view(series, 4)
X, y = lagged[:, :-1], lagged[:, -1]

local, plain = (
    LocalSVR(tube_scale=0.5, neighborhood="causal").fit(X, y),
    SVR(kernel="linear", epsilon=0.4).fit(X, y),
)
figure = Figure(figsize=(10, 4.6), layout="constrained")
for ax, model, width in zip(
    figure.subplots(2, sharex=True), (local, plain), (local.tube_width_, plain.epsilon), strict=True
):
    errors = cross_val_score(model, X, y, cv=TimeSeriesSplit(5), scoring="neg_mean_absolute_error")
    predicted, steps = model.predict(X), np.arange(len(y))
    ax.fill_between(steps, predicted - width, predicted + width, alpha=0.5, label="tube")
    ax.plot(steps, y, ".", color="black", markersize=3, label="series")
    ax.set(title=f"{type(model).__name__}: walk-forward error {-errors.mean():.3f}", xlim=(0, 240))
ax.legend(loc="lower left", ncols=2)
figure.savefig(sys.argv[1], dpi=90)
