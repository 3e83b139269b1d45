"""Questions about a log: deciding it again, a pod's story, the state at any moment."""
