"""Kubernetes clusters, and the programs and images that they need."""
