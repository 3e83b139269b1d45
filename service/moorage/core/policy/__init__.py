"""Who goes first, who may evict whom, whose reservation counts, and which limits apply."""
