"""The work of `maxmargin cluster`, once its options are parsed. `steps` shows it in order.

`--help` imports `limits`, so neither that file nor this one may import NumPy or the library.
"""
