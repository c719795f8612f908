"""The minimax probability machines: MPM, BMPM and MEMPM.

All three find the same path of rules from the classes' moments, and differ in the point they take.
"""
