"""Whether and when a copy that failed or was lost may run again.

Nomad would keep these promises itself, but it counts and waits only within one version of a job.
"""

import math

from moorage.adapters.nomad.allocations import end_ms, is_stopping
from moorage.adapters.nomad.pins import Failure
from moorage.client.shapes import Json

_NS_PER_MS = 10**6
_LEAST_KILL_TIMEOUT_NS = 5 * 10**9


def after_failure(
    policy: Json, earlier: tuple[Failure, ...], allocation: Json
) -> tuple[Failure, ...] | None:
    """The failures to remember, or None if the `reschedule` block allows no further run."""
    time_ms, attempts = end_ms(allocation), policy.get("Attempts", 0)
    delay_ms = _delay_ms(policy, earlier, time_ms)
    if not policy.get("Unlimited"):
        interval_ms = policy.get("Interval", 0) // _NS_PER_MS
        used = sum(time_ms - retry_ms(each) < interval_ms for each in earlier)
        if used >= attempts or (earlier and delay_ms >= interval_ms):
            return None
    failures = (*earlier, Failure(allocation["NodeID"], time_ms, delay_ms))
    return failures[-max(attempts, 2) :]  # a Fibonacci delay needs two


def retry_ms(failure: Failure) -> int:
    return failure.time_ms + failure.delay_ms


def surely_stopped_ms(group: Json, allocations: list[Json]) -> float:
    """With `stop_on_client_after`, when no earlier copy can be running any more."""
    wait_ns = (group.get("Disconnect") or {}).get("StopOnClientAfter")
    if not wait_ns:
        return 0
    if any(map(is_stopping, allocations)):
        return math.inf  # its node may be cut off, and not yet be known as down
    wait_ns += max(_LEAST_KILL_TIMEOUT_NS, *(task.get("KillTimeout", 0) for task in group["Tasks"]))
    lost_ns = [each["ModifyTime"] for each in allocations if each["ClientStatus"] == "lost"]
    return math.ceil((max(lost_ns) + wait_ns) / _NS_PER_MS) if lost_ns else 0


def _delay_ms(policy: Json, earlier: tuple[Failure, ...], time_ms: int) -> int:
    first_ms: int = policy.get("Delay", 0) // _NS_PER_MS
    longest_ms: int = policy.get("MaxDelay", 0) // _NS_PER_MS
    delays_ms = [each.delay_ms for each in earlier[-2:]]
    if policy.get("DelayFunction") == "exponential" and delays_ms:
        delay_ms = 2 * delays_ms[-1]
    elif policy.get("DelayFunction") == "fibonacci" and len(delays_ms) == 2:
        begun_again = delays_ms == [longest_ms, first_ms]
        delay_ms = first_ms if begun_again else sum(delays_ms)
    else:
        return first_ms
    if not longest_ms or delay_ms <= longest_ms:
        return delay_ms
    ran_long = time_ms - retry_ms(earlier[-1]) > longest_ms
    return first_ms if ran_long else longest_ms
