"""Scoring trees as ONNX: a small builder of graphs, each node in its terms, and `to_onnx`."""
