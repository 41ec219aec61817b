"""Plots as SVG. Importing any module here loads Matplotlib, which a run with nothing to draw is spared."""
