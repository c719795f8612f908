"""The regressors: Local SVR with its solver, and the sparse-kernel SVR.

The solver of the second is in `optimize.cutting_plane`, because the clusterers use it too.
"""
