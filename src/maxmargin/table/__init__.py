"""From the columns of a table to features, and from results back to columns."""
