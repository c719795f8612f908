"""What a fit has to say: as plain data, as lines of text and as an HTML page.

It words results that the layers below have computed, and fits nothing itself.
"""
