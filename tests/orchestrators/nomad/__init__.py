"""The Nomad adapter against a real server and three clients (900, 1900 and 2900 MHz)."""
