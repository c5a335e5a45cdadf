"""The verb `sample`: kernels, warm-up, diagnostics and the variational method."""
