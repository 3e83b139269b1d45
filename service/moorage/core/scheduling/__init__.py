"""Whose turn it is, what the turn leads to, and when to try again."""
