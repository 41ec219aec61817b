"""What a history says the cluster is, and what Agones may do next."""
