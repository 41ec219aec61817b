"""A run, from its settings to its verdict. pytest, the command line and plain Python all call this."""
