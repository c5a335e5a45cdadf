"""Learning hyperparameters from judgements."""
