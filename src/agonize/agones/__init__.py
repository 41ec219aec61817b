"""Agones in a cluster: installing it, recording it, and the objects that scenarios hold."""
