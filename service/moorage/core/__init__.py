"""The pure scheduler: no I/O, no clock, no randomness. `engine` is the way in."""
