"""Keeping blocked lanes out of the queue until a change may have helped them."""
