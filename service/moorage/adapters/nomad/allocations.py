"""What can be read from one allocation."""

from datetime import datetime

from moorage.client.shapes import Json


def is_live(allocation: Json) -> bool:
    return allocation["ClientStatus"] not in ("complete", "failed", "lost")


def should_run(allocation: Json) -> bool:
    return bool(allocation["DesiredStatus"] == "run")


def runs(allocation: Json) -> bool:
    return is_live(allocation) and should_run(allocation)


def is_stopping(allocation: Json) -> bool:
    return is_live(allocation) and not should_run(allocation)


def is_counted_failure(allocation: Json) -> bool:
    """Nomad counts a service's failed allocation as one of its copies, until it is written off."""
    written_off = (allocation.get("DesiredTransition") or {}).get("ForceReschedule")
    failed = allocation["ClientStatus"] == "failed" and should_run(allocation)
    return failed and not (written_off or allocation.get("NextAllocation"))


def has_started(allocation: Json) -> bool:
    return any(task.get("StartedAt") for task in _tasks(allocation))


def is_starting(allocation: Json) -> bool:
    lifecycles = (allocation.get("AllocatedResources") or {}).get("TaskLifecycles") or {}
    return allocation["ClientStatus"] == "pending" or any(
        task.get("State") == "pending" and (lifecycles.get(name) or {}).get("Hook") != "poststop"
        for name, task in (allocation.get("TaskStates") or {}).items()
    )


def health_of(allocation: Json) -> bool | None:
    """None until the deployment has judged it."""
    health: bool | None = (allocation.get("DeploymentStatus") or {}).get("Healthy")
    return health


def index_of(allocation: Json) -> int:
    """The number in its name. Nomad updates the lowest first."""
    return int(allocation["Name"].rpartition("[")[2].removesuffix("]"))


def end_ms(allocation: Json) -> int:
    times = [task["FinishedAt"] for task in _tasks(allocation) if task.get("FinishedAt")]
    ends_ms = (int(datetime.fromisoformat(each).timestamp() * 1000) for each in times)
    return max(ends_ms, default=int(allocation["ModifyTime"]) // 10**6)


def failure_of(allocation: Json) -> str:
    events = [
        event
        for task in _tasks(allocation)
        for event in task.get("Events") or ()
        if event["Type"] in ("Driver Failure", "Setup Failure", "Terminated")
    ]
    if not events:
        return str(allocation["ClientDescription"])
    # Only the type: a driver's message may quote the task's command or environment.
    return f"{events[-1]['Type']}; see nomad alloc status {allocation['ID'][:8]}"


def _tasks(allocation: Json) -> list[Json]:
    return list((allocation.get("TaskStates") or {}).values())
