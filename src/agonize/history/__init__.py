"""What happened in a test or a run: typed events, and the JSON Lines file that holds them."""
