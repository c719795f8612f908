"""Table files: finding their format and layout, reading them, and writing rows back.

`opening` is the way in. It reads a small file whole, and divides a large one into partitions.
Delimited text goes from `csv_files` through `text`, and `layout` and `totals` find its table.
Each other format has its own reader. `write` and `workbook_writer` are the ways out.
"""
