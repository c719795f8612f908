"""A 90% interval around a curve whose noise varies, on rows that the model has not seen.

python intervals.py OUT.png
"""

import sys

import numpy as np
from matplotlib.figure import Figure

from maxmargin import LocalSVR

rng = np.random.default_rng(0)
x = rng.uniform(0, 10, 4000)
y = np.sin(x) + (0.1 + 0.7 * np.sin(x / 2.5) ** 4) * rng.normal(size=4000)
model = LocalSVR(kernel="rbf", n_landmarks=30, coverage=0.9, random_state=0)
model.fit(x[1000:, None], y[1000:])

order = np.argsort(x[:1000])
x, y = x[order], y[order]
low, high = model.predict_interval(x[:, None]).T
figure = Figure(figsize=(9, 3.6), layout="constrained")
ax = figure.subplots()
ax.fill_between(x, low, high, alpha=0.35, label="90% interval")
ax.plot(x, model.predict(x[:, None]), label="prediction")
ax.plot(x, y, ".", color="black", markersize=2, label="new rows")
ax.set(title=f"{np.mean((low <= y) & (y <= high)):.1%} of 1,000 new rows lie inside", xlim=(0, 10))
ax.legend(loc="upper right", ncols=3)
figure.savefig(sys.argv[1], dpi=90)
