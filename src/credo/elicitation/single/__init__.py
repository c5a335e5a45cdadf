"""One quantity and no model: fit families to what is said of it, and rank them."""
