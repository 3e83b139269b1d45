"""Questions about one pod: its best node, its victims, and why the nodes refuse it."""
