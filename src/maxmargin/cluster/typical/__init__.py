"""How typical a row is: of all the rows, which finds outliers, and of its own cluster."""
