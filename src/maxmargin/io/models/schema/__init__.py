"""Format 2: every part that a model file may hold, with the names and types of its fields.

The quoted names are the format, and never follow a class's. A later release may add a part or a
field that can be left out. Any other change needs a new version, and a module like `format1`.
"""
