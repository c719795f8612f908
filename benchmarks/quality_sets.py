"""The sets on which clustering is judged. Columns are scaled to [0, 1], as the command does.

The defaults were chosen on DESIGN, GENERATED and SHAPES. CHECKING shares no rows with them, and
was fixed before that search. Its breast cancer set exposed a drift that a rule now guards against,
so that one set is not an independent check.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from paper_sets import TABLE_I, table
from sklearn import datasets
from sklearn.preprocessing import minmax_scale

MOST_ROWS = 5000  # Ward and spectral clustering need the square of this.
Data = tuple[np.ndarray, np.ndarray]


def capped(load: Callable[[], Data]) -> Data:
    X, y = load()
    rows = np.sort(np.random.default_rng(0).permutation(len(y))[:MOST_ROWS])
    return X[rows], y[rows]


def bundled(load: Callable[..., Data]) -> Data:
    X, y = load(return_X_y=True)
    return minmax_scale(X), y


def planted(sizes: list[int], *kinds: str) -> Data:
    """Return clusters of these sizes, with a block of columns of each kind."""
    rng, k = np.random.default_rng(len(sizes) + len("".join(kinds))), len(sizes)
    y = np.repeat(np.arange(k), sizes)

    def numbers(
        d: int, apart: float, draw: Callable[..., np.ndarray] = rng.standard_normal
    ) -> np.ndarray:
        centres = np.linalg.qr(rng.normal(size=(d, k))).Q.T * apart / np.sqrt(2)
        return centres[y] + draw(size=(len(y), d))

    def categories(d: int, levels: int, loyalty: float) -> np.ndarray:
        usual = np.array([rng.permutation(max(k, levels))[:k] % levels for _ in range(d)]).T[y]
        return np.where(
            rng.random(usual.shape) < loyalty, usual, rng.integers(levels, size=usual.shape)
        )

    def one_hot(codes: np.ndarray) -> np.ndarray:
        return np.eye(codes.max() + 1)[codes].reshape(len(y), -1)

    blocks = {
        "numbers": lambda: numbers(8, 5),
        "distant": lambda: numbers(8, 14),
        "one-hot": lambda: one_hot(categories(6, 4, 0.6)),
        "few one-hot": lambda: one_hot(categories(3, 4, 0.75)),
        "binary": lambda: categories(14, 2, 0.6),
        "ordinal": lambda: np.clip(np.round(numbers(8, 4)), -2, 2),
        "repeated": lambda: np.concatenate(
            [
                b[rng.integers(30, size=len(b))]
                for b in np.split(numbers(6, 5), np.cumsum(sizes)[:-1])
            ]
        ),
        "heavy tails": lambda: numbers(8, 7, partial(rng.standard_t, 2.5)),
        "skewed": lambda: np.exp(numbers(8, 5) / 2),
        "noise": lambda: rng.normal(size=(len(y), 40)),
        "rare flags": lambda: rng.random((len(y), 6)) < 0.06,
        "stray category": lambda: one_hot(rng.integers(12, size=(len(y), 1))),
    }
    return minmax_scale(np.hstack([blocks[kind]() for kind in kinds]).astype(float)), y


def stretched(n_rows: int) -> Data:
    X, y = datasets.make_blobs(n_rows, random_state=170)
    return X @ [[0.6, -0.6], [-0.4, 0.8]], y


DESIGN = {name.rstrip("*"): partial(capped, load) for name, load in TABLE_I.items()}
CHECKING = {
    name: partial(capped, load)
    for name, load in {
        "sonar": table("sonar"),
        "twonorm": table("twonorm"),
        "adult": table("adult"),
        "wine": partial(bundled, datasets.load_wine),
        "breast cancer": partial(bundled, datasets.load_breast_cancer),
        **{f"letter {g}": table("letter", *g) for g in ("CDE", "FGHI", "JKLMN", "OP", "UVWXYZ")},
        "libras 8-15": table("libras", *range(8, 16)),
        "satellite 3457": table("satellite", *"3457"),
        "covtype 3-7": table("covtype_10k", *"34567"),
        "mnist 0456": table("mnist", *"0456"),
        "mnist 5-6": table("mnist", *"56"),
    }.items()
}
GENERATED = {
    ", ".join(kinds) + f" {'/'.join(map(str, sizes))}": partial(planted, sizes, *kinds)
    for sizes, *kinds in [
        ([500] * 3, "one-hot"),
        ([900, 600], "few one-hot"),
        ([400] * 4, "few one-hot"),
        ([500] * 3, "binary"),
        ([500] * 3, "ordinal"),
        ([400] * 4, "repeated"),
        ([500] * 3, "numbers", "one-hot", "binary"),
        ([700, 700], "numbers", "rare flags"),
        ([500] * 3, "ordinal", "stray category"),
        ([500] * 3, "numbers", "few one-hot", "stray category"),
        ([500] * 3, "heavy tails"),
        ([500] * 3, "skewed"),
        ([400] * 4, "numbers", "noise"),
        ([1600, 300, 100], "numbers"),
        ([1485, 1485, 30], "distant"),
        ([4950, 50], "distant"),
    ]
}
SHAPES = {
    f"{name} {n_rows}": partial(make, n_rows)
    for n_rows in (300, 3000)
    for name, make in {
        "moons": partial(datasets.make_moons, noise=0.06, random_state=0),
        "circles": partial(datasets.make_circles, noise=0.05, factor=0.5, random_state=0),
        "stretched": stretched,
        "noisy moons": partial(datasets.make_moons, noise=0.1, random_state=0),
        "noisy circles": partial(datasets.make_circles, noise=0.08, factor=0.5, random_state=0),
    }.items()
}
GROUPS = {"design": DESIGN, "checking": CHECKING, "generated": GENERATED, "shapes": SHAPES}
# The sets whose columns are categories, or a mix of categories and numbers.
MIXED = [
    *["echocardiogram", "heart", "vote", "australian", "german", "krvskp", "covtype 1-2"],
    *["dermatology", "balance", "adult", "covtype 3-7"],
    *list(GENERATED)[:10],
]
