"""One object for each kernel, and the features that it fits.

Landmarks, the search for the nearest ones, the tuning of a width and views of some columns are
here too. Solvers see only features, so a new kernel needs no change outside this package.
"""
