"""What a scenario holds in its hands."""
