"""The `agonize` command."""
