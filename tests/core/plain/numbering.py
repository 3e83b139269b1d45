"""Giving the members of a unit their devices, once each has its node."""

from dataclasses import replace

from .devices import all_fit, device_requests


def numbered(seats, outlooks):
    """The seats of a bind with their devices, or None if the unit has to wait after all."""
    for node in dict.fromkeys(each.node for each in seats if device_requests(each.pod)):
        if not (seats := numbered_on(node, seats, outlooks)):
            return None
    return seats


def numbered_on(node, seats, outlooks):
    moment, unit = outlooks[0].moment, outlooks[0].unit
    holders = [pod for pod, where in moment.reserved_by_others(unit) if where is node]
    future = moment.world.without_marked()
    for pod in holders:
        future = future.adding(pod, node)

    def leaves_every_reservation(seats):
        names = {name for pod in holders for name in device_requests(pod)}
        return all(all_fit(name, node, future.seating(seats)) for name in names)

    def first(*conditions):
        found = (with_numbers(seats, node, each, conditions) for each in outlooks)
        return next(filter(None, found), None)

    if holders and leaves_every_reservation(seats):
        if found := first(leaves_every_reservation):
            return found
        members = [each.pod for each in seats if each.node is node and device_requests(each.pod)]
        has_victim = any(pod.marked for pod in moment.world.pods_on(node))
        if has_victim and any(pod.reserved == node.name for pod in members):
            return None
    return first()


def with_numbers(seats, node, outlook, conditions=()):
    """The seats, with the first numbers on that node that leave everyone room; or else None."""
    here = [each for each in seats if each.node is node and device_requests(each.pod)]
    seat = next((each for each in here if not each.given.devices), None)
    if not seat:
        return seats
    world, profile = outlook.crowded(outlook.world), outlook.cluster.profile_of(seat.pod)
    for devices in profile.choices(seat.pod, node, world.seating(seats)):
        chosen = replace(seat, given=replace(seat.given, devices=devices))
        tried = [chosen if each is seat else each for each in seats]
        if (
            all(all_fit(name, node, world.seating(tried)) for name in devices)
            and all(each(tried) for each in conditions)
            and outlook.holds_on_allow(node, tried)
            and (found := with_numbers(tried, node, outlook, conditions))
        ):
            return found
    return None
