"""Figures. Each function draws on the `ax` that it is given, or on a new one, and returns it."""

from maxmargin.plot.classifiers import tradeoff_curve

__all__ = ["tradeoff_curve"]
