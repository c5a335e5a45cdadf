"""Stochastic gradient descent on changing draws, the method of elicito."""
