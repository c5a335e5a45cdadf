"""Simulation: from hyperparameters and noise to named quantities."""
