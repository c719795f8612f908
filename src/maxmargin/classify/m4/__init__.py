"""The Maxi-Min Margin Machine: a hinge loss, with the margin in each class's own spread.

`two_classes` states the problem of one pair, `screening` shrinks it and `hinge` solves it.
"""
