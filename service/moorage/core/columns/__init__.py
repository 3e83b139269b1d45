"""A number for each node, held as NumPy arrays, and what tells when one is out of date."""
