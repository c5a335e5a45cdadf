"""What an expert says, and about which quantities."""
