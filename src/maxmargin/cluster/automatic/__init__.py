"""The method of `MaxMarginClustering`: from a sample of the rows to a scoring tree.

It chooses the coordinates, the count of clusters, their first labels and their boundary.
"""
