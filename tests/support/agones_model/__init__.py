"""A model of an Agones that keeps every guarantee. The property tests drive it, and so do the benchmarks."""
