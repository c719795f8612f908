"""The rivals in Zhang and Wu's comparison, compact and on maxmargin's core.

Each returns labels and its count of outer iterations. Departures from the originals:

- IterSVR uses the cutting-plane SVR with absolute loss, not libsvm with an insensitive zone, and
  sets the balance by an exact assignment, not by a search over the intercept.
- CPMMC, CPMKC and CPM3C are one routine with Crammer and Singer's loss. It meets their balance
  constraint by centring the features and having no intercept, which is its tightest form. CPMKC
  updates its weights in closed form, not by a cone program, on landmark features, not kernel PCA.
- LG-MMC solves its squared-hinge problems in the primal on landmark features, with a fixed count
  of closed-form weight updates for each labelling.
"""

import numpy as np
from scipy import optimize
from sklearn.cluster import KMeans

from maxmargin.cluster.constraints.assignment import assign_within_bounds
from maxmargin.cluster.constraints.bounds import SizeBounds, resolve_bounds
from maxmargin.cluster.zhang_wu.labellings import encode
from maxmargin.cluster.zhang_wu.relaxation import decoder
from maxmargin.kernels.names import KERNELS
from maxmargin.optimize.cutting_plane.basis import LinearBasis
from maxmargin.optimize.cutting_plane.solver import CuttingPlaneSVR
from maxmargin.optimize.simplex_qp import SimplexProgram
from maxmargin.rows.sampling import draw_sample
from maxmargin.rows.sources import ArraySource

Result = tuple[np.ndarray, int]


def features_of(X: np.ndarray, kernel: str, sharpness: float = 1.0) -> np.ndarray:
    """Return centred features of total variance 1, on 100 landmarks unless they are linear."""
    if kernel != "linear":
        sample = draw_sample(ArraySource(X), 2000, seed=0)
        adapted = KERNELS[kernel](has_free_gamma=True).adapt(sample, sharpness)
        X = adapted.fit_features(sample, 100, seed=0, n_jobs=1).transform(X)
    return (X - X.mean(axis=0)) / np.sqrt(X.var(axis=0).sum())


def _bounds(n_rows: int, balance: float) -> SizeBounds:
    return resolve_bounds((1 - balance) / 2, None, n_rows, 2)


def iter_svr(X: np.ndarray, C: float, balance: float, sharpness: float, seed: int) -> Result:
    """Zhang, Tsang and Kwok: from k-means, alternate an SVR and the relabelling of its output."""
    n = len(X)
    basis = LinearBasis(features_of(X, "rbf", sharpness), np.ones(n))
    solver = CuttingPlaneSVR([basis], np.full(n, 1 / n), C)
    labels = KMeans(2, n_init=1, random_state=seed).fit_predict(X)
    for n_iter in range(1, 21):  # noqa: B007
        fit = solver.solve(encode(labels, 2)[:, 0], np.ones(1), 1e-3, 500)
        scores = decoder(2)(fit.predictions[:, None])
        last, labels = labels, assign_within_bounds(scores, _bounds(n, balance)).labels
        if np.array_equal(last, labels):
            break
    return labels, n_iter


def concave_convex(
    X: np.ndarray,
    k: int,
    C: float,
    sharpness: float,
    seed: int,
    kernels: tuple[str, ...] = ("linear",),
) -> Result:
    """Zhao and others: fix each row's winning class, solve the SVM by cuts, and repeat."""
    parts = [features_of(X, kernel, sharpness) for kernel in kernels]
    theta = np.full(len(parts), 1 / len(parts))
    edges = np.cumsum([part.shape[1] for part in parts])[:-1]
    labels = (parts[0] @ np.random.default_rng(seed).normal(size=(parts[0].shape[1], k))).argmax(1)
    for n_iter in range(1, 21):  # noqa: B007
        features = np.hstack([np.sqrt(t) * part for t, part in zip(theta, parts, strict=True)])
        W = _one_slack_svm(features, labels, k, C)
        norms = np.sqrt(theta) * [np.linalg.norm(piece) for piece in np.split(W, edges)] + 1e-12
        last, labels, theta = labels, (features @ W).argmax(axis=1), norms / norms.sum()
        if np.mean(last != labels) < 0.002:
            break
    return labels, n_iter


def _one_slack_svm(features: np.ndarray, labels: np.ndarray, k: int, C: float) -> np.ndarray:
    truth, W = np.eye(k)[labels], np.zeros((features.shape[1], k))
    cuts, program = W.reshape(1, -1), SimplexProgram.of_zeros()
    for _ in range(100):
        rivals = np.eye(k)[(features @ W + 1 - truth).argmax(axis=1)]
        cut = (features.T @ (truth - rivals)).ravel() / len(labels)
        gain = 1 - np.mean((truth * rivals).sum(axis=1))
        if gain - cut @ W.ravel() <= (program.gains - cuts @ W.ravel()).max() + 0.01:
            break
        cuts = np.vstack([cuts, cut])
        program.add(C * cuts @ cut, gain)
        program.solve()
        W = (C * program.x @ cuts).reshape(W.shape)
    return W


def label_generating(X: np.ndarray, C: float, balance: float, sharpness: float) -> Result:
    """Li and others: learn a mixture of the kernels K ∘ yy', adding the most violated y."""
    features, n = features_of(X, "rbf", sharpness), len(X)
    multipliers, signs, W = np.ones(n), np.empty((n, 0)), np.empty((features.shape[1], 0))
    for n_iter in range(1, 11):  # noqa: B007
        pulls = features * multipliers[:, None]
        column = pulls[:, np.abs(pulls).sum(axis=0).argmax()]
        labels = assign_within_bounds(decoder(2)(column[:, None]), _bounds(n, balance)).labels
        if np.any(np.abs(signs.T @ encode(labels, 2)) == n):
            break
        signs, W = np.hstack([signs, encode(labels, 2)]), np.pad(W, ((0, 0), (0, 1)))
        mu = np.full(signs.shape[1], 1 / signs.shape[1])
        for _ in range(3):
            W, multipliers = _squared_hinge(features, signs * np.sqrt(mu), W, C)
            mu = np.sqrt(mu) * np.linalg.norm(W, axis=0) + 1e-12
            mu /= mu.sum()
    return (np.linalg.svd(signs * np.sqrt(mu), full_matrices=False).U[:, 0] > 0).astype(int), n_iter


def _squared_hinge(
    features: np.ndarray, signs: np.ndarray, start: np.ndarray, C: float
) -> tuple[np.ndarray, np.ndarray]:
    def lack(W: np.ndarray) -> np.ndarray:
        return np.maximum(1 - (features @ W * signs).sum(axis=1), 0)

    def cost(w: np.ndarray) -> tuple[float, np.ndarray]:
        short = lack(w.reshape(start.shape))
        slope = features.T @ (signs * short[:, None]) / len(short)
        return w @ w / 2 + C * np.mean(short**2), w - 2 * C * slope.ravel()

    found = optimize.minimize(
        cost, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 25}
    )
    return found.x.reshape(start.shape), lack(found.x.reshape(start.shape))
