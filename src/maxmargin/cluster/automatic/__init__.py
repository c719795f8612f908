"""The method of `kernel="auto"`: describe a sample, propose labellings, and choose one by margin.

`describe` says what kind of rows these are. For each kind, `choice` lists some ways to cluster
them, each of which is one of the `proposals` and one of the `boundaries`. `tuning` holds
the constants.
"""
