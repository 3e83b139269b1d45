"""The Nomad adapter. It needs the `nomad` extra."""
