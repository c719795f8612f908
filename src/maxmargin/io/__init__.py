"""Files in and out: tables, audio and models.

Every file is written through `atomic`, so that it appears whole or not at all.
"""
