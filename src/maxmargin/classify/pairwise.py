"""Classifiers made of one linear rule on kernel features for each pair of classes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import combinations, starmap
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from maxmargin.base.arrays import FloatArray, IntArray, Matrix
from maxmargin.base.errors import warn
from maxmargin.base.progress import stage
from maxmargin.base.threads import count_threads, ordered_map
from maxmargin.base.validation import check_flag, check_target, forget_fit
from maxmargin.classify.calibration import Refit, calibrate
from maxmargin.classify.recognition import find_lost_classes, warn_of_lost_classes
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
        size = 1 + len(pairs) // 100  # Handing a thread one small pair takes as long as solving it.
        batches = [pairs[start : start + size] for start in range(0, len(pairs), size)]
        n_threads = min(count_threads(n_jobs), len(pairs))
        for solved in ordered_map(lambda batch: list(starmap(function, batch)), batches, n_threads):
            results += solved
            advance(len(solved))
    return results


def pairs_without(
    by_pair: list[R], n_classes: int, classes: list[int] | None
) -> dict[tuple[int, int], R]:
    """Return the entries of the pairs that have none of the classes. None stands for them all."""
    changed = set(range(n_classes) if classes is None else classes)
    entries = zip(list_pairs(n_classes), by_pair, strict=True)
    return {pair: entry for pair, entry in entries if changed.isdisjoint(pair)}


def name_pairs(classes: NDArray[Any], pairs: list[tuple[int, int]]) -> str:
    """Name some pairs of classes, for a message."""
    names = classes.tolist()
    shown = "; ".join(f"{names[p]!r} and {names[q]!r}" for p, q in pairs[:3])
    return f"classes {shown}" + (f"; and {len(pairs) - 3} more pairs" if len(pairs) > 3 else "")


class PairwiseClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Prediction from a scoring tree, and the checks of labelled input."""

    classes_: NDArray[Any]
    probability: bool
    scoring_tree_: Node  # one score for two classes, and otherwise one for each
    link_: Node  # from those scores to probabilities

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

    def _has_probabilities(self) -> bool:
        if not self.probability:
            raise AttributeError("predict_proba needs a model fitted with probability=True.")
        return True

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Matrix) -> FloatArray:
        """Return each row's probability of each of `classes_`. It needs `probability=True`.

        `predict` follows the model's own boundary, so it may choose another than the likeliest.
        """
        check_is_fitted(self)
        if not hasattr(self, "link_"):
            raise NotFittedError("This model was fitted without probability=True. Fit it again.")
        return cast(FloatArray, map_new_rows(self, X, chain(self.scoring_tree_, self.link_)))

    def score(self, X: Matrix, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the rows, by weight, that are classified correctly."""
        y, predicted, weight = computed(y, self.predict(X), sample_weight)
        return float(accuracy_score(y, predicted, sample_weight=weight))

    def _linear_rules(self) -> Affine:
        check_is_fitted(self)
        if (affine := first_affine(self.scoring_tree_, self.n_features_in_)) is None:
            raise AttributeError('coef_ and intercept_ exist only with kernel="linear".')
        return affine

    def _by_class(self, rules: Node) -> Node:
        """Turn a score for each pair of classes, positive for its second, into a scoring tree."""
        return rules if len(self.classes_) == 2 else chain(rules, OneVsOne(len(self.classes_)))

    def _calibrate(self, source: RowSource, refit: Refit, seed: int) -> None:
        """Fit `link_` if it is wanted. `refit` gives the pairs' rules without some rows."""
        if self.probability:
            k = len(self.classes_)
            self.link_ = calibrate(source, lambda held: self._by_class(refit(held)), k, seed)

    def _check_recognition(
        self,
        source: RowSource,
        suspects: IntArray,
        refit: Callable[[IntArray, list[int]], Node],
        seed: int,
        remedy: str,
    ) -> None:
        """Warn of suspects whose held-out rows are all missed, as in `find_lost_classes`."""
        if not len(suspects):
            return
        numbers = np.arange(len(self.classes_))
        lost = find_lost_classes(
            source,
            suspects,
            partial(_choose, self.scoring_tree_, numbers),
            lambda held, classes: partial(_choose, self._by_class(refit(held, classes)), numbers),
            seed,
        )
        warn_of_lost_classes(self.classes_[lost].tolist(), remedy)

    def _warn_of_one_class(self, pairs: list[tuple[int, int]], remedy: str) -> None:
        warn(
            f"For {name_pairs(self.classes_, pairs)}, every training row gets the same class, so "
            f"the model does not tell them apart. {remedy}"
        )

    def _check_labelled(self, X: Matrix, y: Any, sample_weight: Any) -> RowSource:
        """Start a fit: set `classes_` to those with weight, and return rows with class numbers."""
        forget_fit(self, "_moments")
        check_flag("probability", self.probability)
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
        numbered.totals, numbered.groups = (np.arange(len(classes)), totals), source.groups
        return numbered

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
