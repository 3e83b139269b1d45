"""The Kubernetes adapter. It needs the `kubernetes` extra."""
