"""Rows wherever they are: in memory, in files or on Dask.

A *partition* is a run of rows that one task reads. A *block* is a run of rows in memory that a
function is called on. Every pass is a map over blocks whose results merge in row order, and
sampling and moments are built on that.
"""
