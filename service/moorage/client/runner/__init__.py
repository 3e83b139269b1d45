"""An orchestrator that lacks only the code to start, stop and list work on a node."""
