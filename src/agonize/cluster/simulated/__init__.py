"""Nodes that exist only in the API server, played by KWOK."""
