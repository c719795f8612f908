"""The classifiers, and statements about their accuracy.

Both families, `minimax` and `m4`, fit one linear rule on kernel features for each pair of classes.
What they share stands beside them.
"""
