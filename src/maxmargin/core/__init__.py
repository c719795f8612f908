"""What every model family shares: rows, kernels, moments and solvers on arrays."""
