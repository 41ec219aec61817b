"""Draws programs at random. Nothing here may know the trigger of a fault: only what Agones's API takes."""
