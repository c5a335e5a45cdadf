"""Models as users write them: their sites, data and hyperparameters."""
