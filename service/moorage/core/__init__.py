"""The pure scheduler: no I/O, no clock, no randomness. docs/architecture.md is its map."""
