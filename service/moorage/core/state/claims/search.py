"""The first devices of one node that meet all of a pod's requests.

Requests choose in order, each its first alternative and first devices that let the rest succeed.
Taking the first of everything nearly always works, so that is tried first. If it does not, a
depth-first search leaves out each choice after which the rest could not be matched with devices,
and each device that is just like one that it has tried.

A set of devices is an integer, with a bit for each in the order of allocation.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import groupby
from operator import or_
from typing import NamedTuple

from moorage.core.state.claims.slices import positions
from moorage.wire.resource_claims import MAX_CLAIM_DEVICES

MOST_STEPS = 100_000
MANY = 1 << 30


class Option(NamedTuple):
    """One way to meet a request, or what is left of it."""

    number: int
    claim: int
    devices: int  # those that it could take
    wanted: int
    is_admin: bool
    constraints: int  # a bit for each that binds it, and whose value is still open


Request = tuple[Option, ...]
Pick = tuple[int, int]  # an option's number, and a device's position


class GaveUp(Exception):
    """The search has taken `MOST_STEPS`."""


class _Left(NamedTuple):
    requests: tuple[Request, ...]
    room: int = MAX_CLAIM_DEVICES  # for more devices in the claim of the first request


class Search:
    """`constraints` has, for each, the sets of devices that share a value of its attribute."""

    def __init__(self, requests: Sequence[Request], constraints: Sequence[Sequence[int]]) -> None:
        self._start = _Left(tuple(requests))
        self._constraints = constraints
        self._steps = 0

    def first(self) -> list[Pick] | None:
        left, picks = self._start, list[Pick]()
        while left.requests and (choice := next(self._choices(left), None)):
            picks.append(choice[0])
            left = choice[1]
        if not left.requests:
            return picks
        start = self._pruned(self._start) if picks else None
        return self._backtracking(start) if start else None

    def most_copies(self) -> int:
        """An upper bound on how many pods with these requests could all have devices here."""
        return min(
            [
                sum([MANY if o.is_admin else o.devices.bit_count() // o.wanted for o in request])
                for request in self._start.requests
            ],
            default=MANY,
        )

    def _backtracking(self, start: _Left) -> list[Pick] | None:
        stack, picks, seen = [self._choices(start)], list[Pick](), set[_Left]()
        while stack:
            choice = next(stack[-1], None)
            del picks[len(stack) - 1 :]
            if choice is None:
                stack.pop()
                continue
            pick, left = choice
            picks.append(pick)
            if not left.requests:
                return picks
            if (pruned := self._pruned(left)) and pruned not in seen:
                seen.add(pruned)
                stack.append(self._choices(pruned))
        return None

    def _choices(self, left: _Left) -> Iterator[tuple[Pick, _Left]]:
        """Each device that the first request could take next, with what is then left."""
        for option in left.requests[0]:
            untried = option.devices if option.wanted <= left.room else 0
            while untried:
                position = next(positions(untried))
                if (option.devices >> position).bit_count() < option.wanted:
                    break
                yield (option.number, position), self._after(left, option, position)
                untried &= ~self._like(position, ((option,), *left.requests[1:]))

    def _after(self, left: _Left, option: Option, position: int) -> _Left:
        device, later = 1 << position, left.requests[1:]
        if option.wanted > 1:  # the rest of its devices come later in the order
            rest = option._replace(devices=option.devices & -device, wanted=option.wanted - 1)
            later = ((rest,), *later)
        for constraint in positions(option.constraints):
            later = self._narrowed(later, constraint, self._sharing_value(constraint, position))

        def after_it(other: Option) -> Option:
            may_share = other.is_admin and other.claim != option.claim
            devices = other.devices if may_share else other.devices & ~device
            still_open = other.constraints & ~option.constraints
            return other._replace(devices=devices, constraints=still_open)

        self._step(sum(map(len, later)))
        later = tuple([tuple(map(after_it, request)) for request in later])
        is_same_claim = later and later[0][0].claim == option.claim
        return _Left(later, left.room - 1 if is_same_claim else MAX_CLAIM_DEVICES)

    def _narrowed(
        self, requests: tuple[Request, ...], constraint: int, devices: int
    ) -> tuple[Request, ...]:
        """Each option that the constraint binds keeps only these devices."""

        def narrowed(option: Option) -> Option:
            is_bound = option.constraints >> constraint & 1
            return option._replace(devices=option.devices & devices) if is_bound else option

        self._step(sum(map(len, requests)))
        return tuple([tuple(map(narrowed, request)) for request in requests])

    def _sharing_value(self, constraint: int, position: int) -> int:
        return next(each for each in self._constraints[constraint] if each >> position & 1)

    def _like(self, position: int, requests: tuple[Request, ...]) -> int:
        """The devices that none of the requests can tell from this one."""
        alike = -1
        for option in (option for request in requests for option in request):
            alike &= option.devices if option.devices >> position & 1 else ~option.devices
            for each in positions(option.constraints if option.devices >> position & 1 else 0):
                alike &= self._sharing_value(each, position)
        return alike

    def _pruned(self, left: _Left) -> _Left | None:
        """Without the devices whose value no constraint could have. None if it cannot finish."""
        requests = left.requests
        still_open = reduce(or_, [option.constraints for each in requests for option in each])
        for constraint in positions(still_open):
            bound = tuple([r for r in requests if any(o.constraints >> constraint & 1 for o in r)])
            possible = 0
            for devices in self._constraints[constraint]:
                if self._has_enough(_Left(self._narrowed(bound, constraint, devices))):
                    possible |= devices
            requests = self._narrowed(requests, constraint, possible)
        left = left._replace(requests=requests)
        return left if self._has_enough(left) else None

    def _has_enough(self, left: _Left) -> bool:
        """As if each request could take its smallest count, from any of its options' devices."""
        needs: list[Option] = []
        for request in left.requests:
            self._step(len(request))
            options = [each for each in request if each.devices.bit_count() >= each.wanted]
            if not options:
                return False
            devices = reduce(or_, [each.devices for each in options])
            wanted = min([each.wanted for each in options])
            is_admin = any(each.is_admin for each in options)
            needs.append(options[0]._replace(devices=devices, wanted=wanted, is_admin=is_admin))
        room = left.room
        for _, group in groupby(needs, lambda each: each.claim):
            own = list(group)
            if sum([each.wanted for each in own]) > room:
                return False
            if any(each.is_admin for each in own) and not self._can_match(own):
                return False
            room = MAX_CLAIM_DEVICES
        return self._can_match([each for each in needs if not each.is_admin])

    def _can_match(self, needs: Sequence[Option]) -> bool:
        """Whether each can have devices of its own, by augmenting paths."""
        needs = sorted(needs, key=lambda each: each.devices.bit_count())  # so that few are moved
        held, taken = [0] * len(needs), 0
        for index, need in enumerate(needs):
            for _ in range(need.wanted):
                if not (gained := self._augment(needs, held, taken, index)):
                    return False
                taken |= gained
        return True

    def _augment(self, needs: Sequence[Option], held: list[int], taken: int, start: int) -> int:
        """Give `start` one more device, moving others' if need be. Returns the one newly taken."""
        wanted_by: dict[int, int] = {start: -1}
        queue = [start]
        for index in queue:
            self._step(1)
            if free := needs[index].devices & ~taken:
                gained = device = free & -free
                while index != start:
                    held[index] |= device
                    wanted = held[index] & needs[wanted_by[index]].devices
                    device = wanted & -wanted
                    held[index] ^= device
                    index = wanted_by[index]
                held[start] |= device
                return gained
            self._step(len(held) // 8)
            for other, its in enumerate(held):
                if its & needs[index].devices and other not in wanted_by:
                    wanted_by[other] = index
                    queue.append(other)
        return 0

    def _step(self, count: int) -> None:
        self._steps += count
        if self._steps > MOST_STEPS:
            raise GaveUp
