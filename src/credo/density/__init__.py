"""A model as a log density over one flat vector, and the way back to named values."""
