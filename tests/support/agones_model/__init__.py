"""A simulation of Agones 1.60 without its known faults. The property tests drive it, and so do the benchmarks.

It follows Agones's source, and shares no code with the checks or their models.
"""
