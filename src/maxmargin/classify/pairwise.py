"""Classifiers made of one linear rule on kernel features for each pair of classes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from maxmargin.base.arrays import FloatArray, Matrix
from maxmargin.base.progress import stage
from maxmargin.base.threads import count_threads, ordered_map
from maxmargin.base.validation import check_target
from maxmargin.rows.blocks import Block
from maxmargin.rows.inputs import computed, map_new_rows, open_rows
from maxmargin.rows.sources import RowSource
from maxmargin.scoring.build import chain, first_affine
from maxmargin.scoring.nodes import Affine, Node, OneVsOne

R = TypeVar("R")


def list_pairs(n_classes: int) -> list[tuple[int, int]]:
    """Return (0, 1), (0, 2), ..., (1, 2), ...: the order of the rules."""
    return list(combinations(range(n_classes), 2))


def map_pairs(function: Callable[[int, int], R], n_classes: int, n_jobs: int | None) -> list[R]:
    """Call `function(first, second)` for every pair, on threads."""
    pairs, results = list_pairs(n_classes), []
    with stage("Solving", len(pairs)) as advance:
        n_threads = min(count_threads(n_jobs), len(pairs))
        for result in ordered_map(lambda pair: function(*pair), pairs, n_threads):
            results.append(result)
            advance(1)
    return results


def name_pairs(classes: NDArray[Any], pairs: list[tuple[int, int]]) -> str:
    """Name some pairs of classes, for a message."""
    names = classes.tolist()
    shown = "; ".join(f"{names[p]!r} and {names[q]!r}" for p, q in pairs[:3])
    return f"classes {shown}" + (f"; and {len(pairs) - 3} more pairs" if len(pairs) > 3 else "")


class PairwiseClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Prediction from a scoring tree, and the checks of labelled input."""

    classes_: NDArray[Any]
    scoring_tree_: Node  # one score for two classes, and otherwise one for each

    @property
    def coef_(self) -> FloatArray:
        """A row of weights for each pair of classes, in the input's units. Linear kernel only."""
        return self._linear_rules().weights.T

    @property
    def intercept_(self) -> FloatArray:
        """The constant of each pair's rule. Linear kernel only."""
        return self._linear_rules().intercept

    def decision_function(self, X: Matrix) -> FloatArray:
        """Return a score that is positive for `classes_[1]`, or with more classes one for each.

        A class's score is its worst against any other, so it is positive if it beats them all.
        """
        check_is_fitted(self)
        return cast(FloatArray, map_new_rows(self, X, partial(_decide, self.scoring_tree_)))

    def predict(self, X: Matrix) -> NDArray[Any]:
        """Return the class of each row."""
        check_is_fitted(self)
        return cast(
            NDArray[Any], map_new_rows(self, X, partial(_choose, self.scoring_tree_, self.classes_))
        )

    def score(self, X: Matrix, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the rows, by weight, that are classified correctly."""
        y, predicted, weight = computed(y, self.predict(X), sample_weight)
        return float(accuracy_score(y, predicted, sample_weight=weight))

    def _linear_rules(self) -> Affine:
        check_is_fitted(self)
        if (affine := first_affine(self.scoring_tree_)) is None:
            raise AttributeError('coef_ and intercept_ exist only with kernel="linear".')
        return affine

    def _store_rules(self, rules: Node) -> None:
        """End a fit, with a score for each pair of classes that is positive for its second."""
        n_classes = len(self.classes_)
        self.scoring_tree_ = rules if n_classes == 2 else chain(rules, OneVsOne(n_classes))

    def _check_labelled(self, X: Matrix, y: Any, sample_weight: Any) -> RowSource:
        """Start a fit: set `classes_` to those with weight, and return rows with class numbers."""
        self._forget()
        source = open_rows(self, X, sample_weight, y)
        if not source.has_y:
            check_target(self, None, source.n_rows)  # It says that y is required.
        try:
            classes, totals = source.totals
        except TypeError:
            raise ValueError(
                "y mixes labels of different types, or has missing ones. Give every row a label, "
                "all text or all numbers."
            ) from None
        check_classification_targets(classes if len(classes) <= 20 else np.repeat(classes, 2))
        if len(classes) < 2:
            found = f"only one class, {classes.tolist()[0]!r}," if len(classes) else "no class"
            raise ValueError(
                f"y has {found} among the rows with weight. "
                "A classifier needs rows of two classes or more."
            )

        def number(block: Block) -> Block:
            codes = np.searchsorted(classes, np.asarray(block.y))
            return replace(block, y=np.minimum(codes, len(classes) - 1))

        self.classes_, numbered = classes, source.recode(number)
        numbered.totals = np.arange(len(classes)), totals
        return numbered

    def _forget(self) -> None:
        """Drop the last fit, so that a failed one cannot leave a mix of the two."""
        for name in [n for n in vars(self) if n.endswith("_") or n == "_moments"]:
            delattr(self, name)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "scoring_tree_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _decide(tree: Node, X: Matrix) -> FloatArray:
    scores: FloatArray = tree(X)
    return scores[:, 0] if scores.shape[1] == 1 else scores


def _choose(tree: Node, classes: NDArray[Any], X: Matrix) -> NDArray[Any]:
    scores = _decide(tree, X)
    return np.asarray(
        classes[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)]
    )


def class_totals(source: RowSource) -> FloatArray:
    """Return each class's total weight."""
    return source.totals[1]
