"""Figures. Each function draws on the `ax` that it is given, or on a new one, and returns it."""

from maxmargin.plot.classifiers import confusion_matrix, tradeoff_curve, weights
from maxmargin.plot.clusters import cluster_map, cluster_sizes, cluster_traits
from maxmargin.plot.regression import regression_fit, residuals
from maxmargin.plot.speech import spectrogram, speech_scores

__all__ = [
    "cluster_map",
    "cluster_sizes",
    "cluster_traits",
    "confusion_matrix",
    "regression_fit",
    "residuals",
    "spectrogram",
    "speech_scores",
    "tradeoff_curve",
    "weights",
]
