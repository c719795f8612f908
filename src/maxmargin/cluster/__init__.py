"""The clusterers.

`MaxMarginClustering` uses `automatic` by default, and `spectral` with a named kernel. `zhang_wu` has
the published algorithms. All label rows through `constraints`.
"""
