"""From the columns of a table to features, and from results back to columns.

`TableEncoder` holds all that a fit decided about the columns. `TableModel`, the streamed fit,
evaluation and the reports go through it. Only `sentences` opens files: a pretrained model's.

`source` and `columns` hold the cells, which `numbers` and `decimals` parse. The package `encoding`
turns them into features. `model` is the estimator, `training` has the steps of its fit, and
`predictor` applies it. `fitting` runs those steps for the command, on a table of any size: it plans
from a sample and a `survey`, and fits to an `encoded_table`.
"""
