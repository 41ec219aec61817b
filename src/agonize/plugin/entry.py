"""Loaded into every pytest run."""
