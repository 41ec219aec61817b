"""From a cluster to a history."""
