"""Compact groups within limits: the least sum of squared distances to each group's mean.

`starts` places the centres and `search` moves them. `places` and `connected` add the rule that each
group is one piece on a map.
"""
