"""The table of nodes, and the questions that can be put to all of them at once."""
