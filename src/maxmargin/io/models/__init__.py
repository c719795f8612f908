"""Model files.

`archive` is the ZIP file, `values` the JSON inside it, and `schema` says what a model may hold.
`format1` converts the files of that version, and is the only module that knows their parts.
"""
