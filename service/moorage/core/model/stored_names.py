"""The names under which records are stored in logs and snapshots, by the names in the code.

A stored name never changes, so to rename a field, change only the left side here. A field with no
entry stops the import of its class. A pod's names are in `pods/fields.py`.
"""

CYCLE_NAMES = {
    "time": "time",
    "max_decisions": "bound",
    "rules": "rules",
    "events": "events",
    "decisions": "decisions",
    "config": "config",
}
SYNC_NAMES = {
    "kinds": "kinds",
    "since_us": "since_us",
    "active_us": "active_us",
    "listed": "listed",
    "unplaced": "unplaced",
    "spoiled": "spoiled",
    "id": "id",
}
HEADING_NAMES = {
    "version": "version",
    "time": "time",
    "position": "position",
    "seq": "seq",
    "ignored": "ignored",
    "bindings": "bindings",
    "records": "records",
    "config": "config",
    "sync": "sync",
    "assumed_volumes": "settled",
    "budgets": "budgets",
    "failed_binds": "failed_binds",
    "gang_failed_starts": "gang_failed_starts",
    "expired_successes": "expired_successes",
    "given_classes": "given_classes",
    "gone_nodes": "gone_nodes",
    "usage_history": "usage_history",
    "history_in_force": "history_in_force",
    "remembered_demand": "remembered_demand",
    "assumed_claims": "assumed_claims",
    "pod_mixes": "pod_mixes",
    "kept_devices": "kept_devices",
}
ADDITION_NAMES = {
    "default_requests": "default_requests",
    "default_limits": "default_limits",
    "scheduling": "scheduling",
    "admitted": "admitted",
    "resize": "resize",
}
CHUNK_NAMES = {
    "objects": "objects",
    "templates": "templates",
    "pods": "pods",
    "ended": "ended",
    "left_out": "left_out",
}
