"""The record of a pod, and what is worked out from its spec."""
