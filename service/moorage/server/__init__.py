"""The loop that joins a source, the core, the log and a sink; `run` and `serve` around it."""
