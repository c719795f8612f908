"""Recordings in and out, and the text formats in which segments of speech are written.

Nothing here decides what is speech.
"""
