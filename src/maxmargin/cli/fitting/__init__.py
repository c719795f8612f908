"""The work of `maxmargin fit`, once its options are parsed. `steps` shows it in order."""
