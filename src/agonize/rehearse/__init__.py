"""Rehearsals of a studio's own Fleet: a rollout, a load and an upgrade of Agones."""
