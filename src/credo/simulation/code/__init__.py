"""Learned priors as source code."""
