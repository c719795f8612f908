"""The method of the named kernels: labels that a ridge regression on the kernel fits well."""
