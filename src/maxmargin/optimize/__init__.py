"""Solvers that several model families share.

Each is a function of arrays that states its problem and returns a typed result. None knows of
scikit-learn, files or printing.
"""
