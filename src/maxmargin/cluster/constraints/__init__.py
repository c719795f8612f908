"""What a user demands of the labels: size bounds and known rows.

Given any scores, `assignment` finds the best labels that meet them.
"""
