"""What a fit has to say: as data, as lines of text and as an HTML page."""
