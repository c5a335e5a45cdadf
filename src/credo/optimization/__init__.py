"""Find modes and profiles: `optimize` and `profile`."""
