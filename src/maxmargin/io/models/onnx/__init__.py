"""Export to ONNX: `graph` builds a graph, and `nodes` translates a scoring tree."""
