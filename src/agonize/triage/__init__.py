"""Flake triage: reading test results, grouping failures by signature, and keeping them."""
