"""Faults in Moorage's own code, as opposed to bad input."""


class BrokenInvariant(Exception):
    """The core was used in a way that would give wrong answers, or an index has drifted."""


class BrokenPlugin(Exception):
    """A plugin asks for something that the core cannot honour."""
