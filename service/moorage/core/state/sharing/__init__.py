"""Who has what in a pool that is shared: queues, entitlements, units and holds."""
