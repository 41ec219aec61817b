"""Agones's guarantees, each as a pure function of a history."""
