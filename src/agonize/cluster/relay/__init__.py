"""Reaching addresses that the host has no route to, through a Pod and the API server."""
