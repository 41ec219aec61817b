"""What a FleetAutoscaler may decide, and how each of its decisions compares with that."""
