"""Classifiers, and statements about their accuracy."""
