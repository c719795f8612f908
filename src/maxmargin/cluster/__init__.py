"""The clusterers.

`automatic` is the method of `MaxMarginClustering`, and `zhang_wu` has the published algorithms.
Both label rows through `constraints`.
"""
