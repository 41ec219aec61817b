"""What a run tells people and scripts."""
