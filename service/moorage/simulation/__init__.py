"""Pure models of an orchestrator and its controllers, and the figures of a run."""
