"""The clusterers.

`MaxMarginClustering` uses `automatic` by default, `spectral` with a named kernel, and `compact`
where limits must move many rows. `zhang_wu` has the published algorithms. All label rows through
`constraints`.
"""
