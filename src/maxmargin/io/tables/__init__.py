"""Table files: finding their format and layout, reading them, and writing rows back.

`opening` is the way in. It reads a small file whole, and divides a large one into partitions.
"""
