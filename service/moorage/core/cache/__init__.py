"""Equivalence classes, and what the plugins say of each on every node."""
