"""The default method: least squares on fixed quasi-random noise. NumPy and SciPy alone."""
