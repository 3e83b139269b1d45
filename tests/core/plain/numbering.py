"""Giving the members of a unit their devices, once each has its node."""

from dataclasses import replace

from .devices import all_fit, device_requests


def with_numbers(seats, node, outlook):
    """The seats, with the first numbers on that node that leave everyone room; or else None."""
    waiting = [
        s for s in seats if s.node is node and device_requests(s.pod) and not s.given.devices
    ]
    if not waiting:
        return seats
    seat, others = waiting[0], [each for each in seats if each is not waiting[0]]
    start = outlook.crowded(outlook.world)
    for devices in outlook.cluster.profile_of(seat.pod).choices(
        seat.pod, node, start.seating(others)
    ):
        numbered = replace(seat, given=replace(seat.given, devices=devices))
        tried = [numbered if each is seat else each for each in seats]
        if (
            all(all_fit(name, node, start.seating(tried)) for name in devices)
            and outlook.holds_on_allow(node, tried)
            and (found := with_numbers(tried, node, outlook))
        ):
            return found
    return None
