"""The interview: a local page on which experts answer. It uses only Credo's public names."""
