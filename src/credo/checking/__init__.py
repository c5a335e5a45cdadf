"""After the data: hold priors against them."""
