"""Resource claims, and the devices that they may be given."""
