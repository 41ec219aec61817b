"""A real Kubernetes cluster in private Linux namespaces, for machines without Docker."""
