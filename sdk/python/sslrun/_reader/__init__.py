"""What a user's source shows without running: a hook's manifest, and its mistakes."""
