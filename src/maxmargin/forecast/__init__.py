"""Forecasts for the series of a long table, from one model that they all share.

`history` reads the table, `scales` puts the series on one scale, and `known` removes the effects of
columns that are known ahead. `features` describes a series at an *origin*, the last date that a
forecast may read. `model` learns from those features, and `backtest` measures it.
"""
