"""What every layer needs, and that knows nothing of learning.

Array helpers, checks of arguments, errors and warnings, threads, compiled loops and progress.
"""
