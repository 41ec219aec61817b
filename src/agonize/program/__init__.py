"""Scenarios as data: steps that can be saved, played, and printed as scenario code."""
