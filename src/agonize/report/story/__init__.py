"""What the page tells of one history."""
