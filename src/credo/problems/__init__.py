"""Models that are given as a negative log-likelihood, with priors and bounds."""
