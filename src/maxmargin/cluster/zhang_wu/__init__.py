"""SVR-MMC, SVR-MKC and SVR-M3C, as Zhang and Wu published them in 2012.

The three estimators share one convex relaxation, which the level method solves.
"""
