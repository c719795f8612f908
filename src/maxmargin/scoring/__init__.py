"""Scoring trees: all that is left of a fit, and all that a prediction evaluates.

`nodes` has the few operations that a tree is made of, and `build` turns a solver's coefficients
into one. Model files store trees, so a solver can change without touching them.
"""
