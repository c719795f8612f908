"""Exact bounds on each class's accuracy, from held-out rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import unique_labels

from maxmargin.base.arrays import FloatArray, IntArray, Matrix
from maxmargin.base.validation import check_number, check_target
from maxmargin.classify.repeats import Repeats


@dataclass(frozen=True, eq=False)
class Certificate:
    """With probability `confidence`, every class's true accuracy is at least its lower bound.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        The classifier's classes, and any others among the rows.
    n_rows, n_correct : ndarray of shape (n_classes,)
        The held-out rows of each class, and how many of them were classified correctly.
    lower_bounds : ndarray of shape (n_classes,)
        A class with no rows has the bound 0.
    confidence : float
        The probability that all the bounds hold together.
    """

    classes: NDArray[Any]
    n_rows: IntArray
    n_correct: IntArray
    lower_bounds: FloatArray
    confidence: float

    def __str__(self) -> str:
        lines = [f"With {self.confidence * 100:g}% confidence, all of these hold on new rows:"]
        for name, n_rows, n_correct, bound in zip(
            self.classes, self.n_rows, self.n_correct, self.lower_bounds, strict=True
        ):
            floor = math.floor(bound * 1000) / 10  # Rounding up would claim too much.
            lines.append(
                f"  class {name}: at least {floor}% correct ({n_correct} of {n_rows} held out)"
            )
        return "\n".join(lines)


def certify(classifier: Any, X: Matrix, y: ArrayLike, *, confidence: float = 0.95) -> Certificate:
    """Bound each class's accuracy from below, exactly and jointly, for any fitted classifier.

    The rows must have played no part in fitting or choosing the classifier, and those of each
    class must be independent draws from what it will meet. The classes' shares may differ.
    It warns of rows that repeat far beyond chance, because copies are not independent.

    Each bound is Clopper and Pearson's. Given the labels, the classes' counts are independent,
    so k bounds at `confidence ** (1 / k)` hold together at `confidence`.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> from maxmargin import certify
    >>> always_a = DummyClassifier().fit([[0], [0], [0]], ["a", "a", "b"])
    >>> print(certify(always_a, [[0]] * 101, ["a"] * 100 + ["b"]))
    With 95% confidence, all of these hold on new rows:
      class a: at least 96.3% correct (100 of 100 held out)
      class b: at least 0.0% correct (0 of 1 held out)
    """
    predicted = column_or_1d(classifier.predict(X))
    truth = check_target(classifier, y, len(predicted))
    known = np.asarray(getattr(classifier, "classes_", predicted))
    certificate = certify_counts(truth, predicted, np.ones(len(truth)), known, confidence)
    Repeats.of_any(X, truth).warn_of_copies()
    return certificate


def certify_counts(
    truth: NDArray[Any],
    predicted: NDArray[Any],
    counts: NDArray[Any],
    known: NDArray[Any],
    confidence: float,
) -> Certificate:
    """Certify from the count of rows with each true and predicted class."""
    confidence = check_number("confidence", confidence, above=0, below=1)
    classes = unique_labels(truth, known)  # It refuses real numbers, and text mixed with numbers.
    if not np.isin(known, np.unique(truth)).any():
        raise ValueError(
            f"None of the labels in y is among the classifier's: {np.unique(known).tolist()}."
        )
    codes = np.searchsorted(classes, truth)
    n_rows = np.bincount(codes, counts, len(classes)).astype(int)
    n_correct = np.bincount(codes, counts * (predicted == truth), len(classes)).astype(int)
    risk = 1.0 - confidence ** (1.0 / np.count_nonzero(n_rows))
    bounds = special.betaincinv(np.maximum(n_correct, 1), n_rows - n_correct + 1, risk)
    return Certificate(classes, n_rows, n_correct, np.where(n_correct, bounds, 0.0), confidence)
