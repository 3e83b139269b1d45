"""Pure models of what surrounds a scheduler: controllers, and the figures of a run."""
