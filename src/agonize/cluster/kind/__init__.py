"""Kubernetes in Docker."""
