"""Stochastic gradient descent on fresh draws, the method of elicito."""
