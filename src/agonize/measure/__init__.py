"""Figures, computed from the events of a history. They break no promise by themselves; budgets judge them."""
