"""What a history says of Fleets, their sets and their servers."""
