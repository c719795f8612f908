"""Forecasts for the series of a long table, from one model that they all share.

`history` reads the table, `windows` and `features` describe each series at an origin, `model`
learns from those, and `backtest` measures it. `estimator` holds `Forecaster`.
"""
