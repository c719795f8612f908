"""`BiasedMPMClassifier`."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.base.validation import check_choice, check_number, draw_seed
from maxmargin.classify.minimax.base import MinimaxClassifier, UnreachableError
from maxmargin.classify.minimax.frontier import MinimaxPath, Rule
from maxmargin.classify.minimax.thresholds import (
    confident_threshold,
    count_needed,
    empirical_threshold,
)
from maxmargin.classify.minimax.training import Training
from maxmargin.classify.repeats import Repeats
from maxmargin.kernels.features import KernelFunction
from maxmargin.rows.blocks import Block
from maxmargin.rows.groups import one_of_each, with_their_groups
from maxmargin.rows.sources import RowSource

# From the middle of the path outwards, so that the most balanced of equally good points wins.
_POSITIONS = sorted([*np.linspace(-4, 4, 17), -40, -8, -6, -5, 5, 6, 8, 40], key=abs)
_LEAST_TO_TRAIN = 10  # negative rows; fewer let smaller sets through, with a poorer rule


class BiasedMPMClassifier(MinimaxClassifier):
    """The biased minimax probability machine: catch the most positives at a given specificity.

    It takes two classes. Its other parameters, and its attributes, are those of `MPMClassifier`.
    As in scikit-learn, `decision_function` is positive for `classes_[1]`, whatever `pos_label`.

    Parameters
    ----------
    pos_label : label, default=None
        The class to catch. None is `classes_[1]`.
    min_specificity : float, default=0.8
        The least share of the other class that must be classified correctly.
    bound : {"empirical", "worst_case"}, default="empirical"
        Where that share is met: on the training rows, or for every distribution with their
        moments. The second is far more cautious, and often cannot be reached.
    confidence : float, default=None
        Hold out half of the negative rows, and set the threshold on them so that the true
        specificity is met with this probability. New rows must be drawn as the training rows
        were, and independently. It warns of training rows that look like copies.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from maxmargin import BiasedMPMClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = BiasedMPMClassifier(pos_label=0, min_specificity=0.95).fit(X, y)
    >>> bool(model.score(X[y == 1], y[y == 1]) >= 0.95)
    True
    """

    def __init__(
        self,
        *,
        pos_label: Any = None,
        min_specificity: float = 0.8,
        bound: str = "empirical",
        confidence: float | None = None,
        kernel: str | KernelFunction = "linear",
        ridge: float | str = "auto",
        n_folds: int | None = None,
        probability: bool = False,
        gamma: float | str = "auto",
        degree: int = 3,
        coef0: float = 1.0,
        n_landmarks: int | str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            kernel=kernel,
            ridge=ridge,
            n_folds=n_folds,
            probability=probability,
            gamma=gamma,
            degree=degree,
            coef0=coef0,
            n_landmarks=n_landmarks,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.pos_label = pos_label
        self.min_specificity = min_specificity
        self.bound = bound
        self.confidence = confidence

    @classmethod
    def from_moments(cls, means: ArrayLike, covariances: ArrayLike, **parameters: Any) -> Self:
        """As `MPMClassifier.from_moments`, with `bound="worst_case"`."""
        return super().from_moments(means, covariances, **{"bound": "worst_case", **parameters})

    def _moments_decide(self) -> bool:
        if self.bound != "worst_case" or self.confidence is not None:
            raise AttributeError(
                'Moments decide the model only with bound="worst_case" and confidence=None.'
            )
        return super()._moments_decide()

    def _check_settings(self) -> None:
        known = self.classes_.tolist()
        if len(known) != 2:
            raise ValueError(
                f"Only binary classification is supported, but y has {len(known)} classes. "
                "Set one class against the rest, or use MPMClassifier."
            )
        if self.pos_label is not None and self.pos_label not in known:
            raise ValueError(f"pos_label={self.pos_label!r} is not one of the classes {known}.")
        check_number("min_specificity", self.min_specificity, above=0, below=1)
        check_choice("bound", self.bound, ("empirical", "worst_case"))
        if self.confidence is not None:
            check_number("confidence", self.confidence, above=0, below=1)

    @property
    def _positive(self) -> int:
        return 1 if self.pos_label is None else int(self.classes_.tolist().index(self.pos_label))

    @property
    def _sign(self) -> float:
        """The factor that makes scores rise towards the positive class."""
        return 2.0 * self._positive - 1.0

    def _hold_out(self, source: RowSource, seed: int) -> tuple[RowSource, RowSource | None]:
        if self.confidence is None:
            return source, None
        weight = source.targets.weights()
        negatives: IntArray = np.flatnonzero((source.targets.y != self._positive) & (weight > 0))
        if np.ptp(weight[negatives]) > 0:
            raise ValueError(
                "confidence counts held-out negative rows, so they cannot have different weights. "
                "Leave out sample_weight or confidence."
            )
        needed = count_needed(self.min_specificity, self.confidence)
        negatives = one_of_each(negatives, source.groups, seed)
        unit = "rows" if source.groups is None else "groups with rows"
        if len(negatives) < needed + _LEAST_TO_TRAIN:
            raise ValueError(
                f"min_specificity={self.min_specificity} with confidence={self.confidence} needs "
                f"{needed + _LEAST_TO_TRAIN} {unit} of class "
                f"{self.classes_.tolist()[1 - self._positive]!r} ({needed} to hold out and "
                f"{_LEAST_TO_TRAIN} to train on), but there are {len(negatives)}. "
                "Add rows, or lower either figure."
            )
        if source.groups is None:
            source.map_reduce(self._sketch_negatives, Repeats.merge).warn_of_copies()
        held = _draw_held(negatives, needed, seed)
        return source.without(with_their_groups(held, source.groups)), source.subset(held)

    def _sketch_negatives(self, block: Block) -> Repeats:
        rows = block.where(np.asarray(block.y != self._positive))
        return Repeats.of(rows.X, self.classes_[np.asarray(rows.y)])

    def _choose(self, path: MinimaxPath, pair: tuple[int, int], training: Training) -> Rule:
        if self.bound == "worst_case":
            rule = path.rule(self._worst_case_position(path))
        else:
            rule = self._most_sensitive(path, training)
        if training.held_out is not None and self.confidence is not None:
            scores = self._scores([rule], training, training.held_out)[:, 0]
            threshold = confident_threshold(scores, self.min_specificity, self.confidence)
        elif self.bound == "empirical":
            assert training.source is not None
            threshold, _ = self._thresholds([rule], training, training.source)[0]
        else:
            return rule
        return rule.shifted(-self._sign * threshold)

    def _review(self, rules: list[Rule], training: Training) -> None:
        self._review_sides(rules[0], training, "Change min_specificity, or add better columns.")

    def _worst_case_position(self, path: MinimaxPath) -> float:
        reachable = path.frontier.reachable(1 - self._positive)
        if self.min_specificity >= reachable:
            digits = 3 if 0.01 < reachable < 0.999 else 8
            raise UnreachableError(
                f"min_specificity={self.min_specificity} cannot be reached in the worst case: "
                f"these classes allow at most {math.floor(reachable * 10**digits) / 10**digits}. "
                'Lower it, or use bound="empirical".'
            )
        return path.frontier.biased(1 - self._positive, self.min_specificity)

    def _most_sensitive(self, path: MinimaxPath, training: Training) -> Rule:
        rules = [path.rule(position) for position in _POSITIONS]
        found = self._thresholds(rules, training, training.some_rows())
        return rules[int(np.argmax([round(sensitivity, 12) for _, sensitivity in found]))]

    def _thresholds(
        self, rules: list[Rule], training: Training, source: RowSource
    ) -> list[tuple[float, float]]:
        weight = source.targets.weights()
        used = weight > 0
        is_positive = np.asarray(source.targets.y == self._positive)[used]
        return [
            empirical_threshold(scores[used], is_positive, weight[used], self.min_specificity)
            for scores in self._scores(rules, training, source).T
        ]

    def _scores(self, rules: list[Rule], training: Training, source: RowSource) -> FloatArray:
        return np.asarray(self._sign * source.map_rows(training.join(rules)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def threshold_rows(
    model: BiasedMPMClassifier, y: NDArray[Any], groups: IntArray | None = None
) -> IntArray:
    """Return the positions of the rows that `confidence` will hold out of a fit to these labels.

    The guarantee needs them to play no part in any choice. `random_state` must be an integer.
    """
    specificity = check_number("min_specificity", model.min_specificity, above=0, below=1)
    confidence = check_number("confidence", model.confidence, above=0, below=1)
    positive = np.unique(y)[-1] if model.pos_label is None else model.pos_label
    seed = draw_seed(model.random_state)
    negatives = one_of_each(np.flatnonzero(y != positive), groups, seed)
    needed = min(count_needed(specificity, confidence), len(negatives))
    return with_their_groups(_draw_held(negatives, needed, seed), groups)


def _draw_held(negatives: IntArray, needed: int, seed: int) -> IntArray:
    count = max(needed, len(negatives) // 2)
    return np.sort(np.random.default_rng([seed, 1]).choice(negatives, count, replace=False))
