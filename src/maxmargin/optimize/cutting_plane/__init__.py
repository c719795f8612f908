"""The cutting-plane SVR, under `SparseKernelSVR` and Zhang and Wu's clusterers.

It is the one solver that asks a kernel for values and gradients, to place its own basis vectors.
"""
