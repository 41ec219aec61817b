"""A test double for Agones, which runs in Pods on the standard library alone. See docs/stand-in.md."""
