"""What the scheduler knows, with its indexes, and how events and decisions change it."""
