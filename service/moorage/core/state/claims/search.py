"""The first devices of one node that meet all of a pod's requests.

Requests choose in order, each its first alternative and first devices that let the rest succeed.
Taking the first of everything nearly always works, so that is tried first. If it does not, a
depth-first search leaves out each choice after which the rest could not be matched with devices,
and each device that is just like one that it has tried, or is its like in a like group. A *group*
is the devices that share a value of a constraint's attribute.

A set of devices is an integer, with a bit for each in the order of allocation.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import groupby
from operator import and_, or_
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
Groups = tuple[int, ...]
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
        self._constraints = list(map(tuple, constraints))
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
                requests = (option,), *left.requests[1:]
                untried &= ~self._like(position, requests)
                for groups in self._groupings(option.constraints or _open_in(requests)):
                    if untried:
                        untried &= ~self._like_in_other_groups(position, requests, groups)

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

    def _groupings(self, constraints: int) -> dict[Groups, int]:
        """Those constraints by their groups, which are the same for all on one attribute."""
        found: dict[Groups, int] = {}
        for each in positions(constraints):
            found[self._constraints[each]] = found.get(self._constraints[each], 0) | 1 << each
        return found

    def _like_in_other_groups(
        self, position: int, requests: tuple[Request, ...], groups: Groups
    ) -> int:
        """The devices that would stand in its place if its whole group changed with theirs."""
        own = next((each for each in groups if each >> position & 1), 0)
        if not own:
            return 0
        sets = [option.devices for request in requests for option in request]
        kinds = [reduce(or_, sets)]
        sets += [each for of in self._groupings(_open_in(requests)) if of != groups for each in of]
        for devices in dict.fromkeys(sets):
            self._step(1 + len(kinds) // 8)
            kinds = [part for each in kinds for part in (each & devices, each & ~devices) if part]

        def profile(group: int) -> list[int]:
            self._step(1 + len(kinds) // 8)
            return [(group & each).bit_count() for each in kinds]

        wanted, its_kind = profile(own), next(each for each in kinds if each >> position & 1)
        return its_kind & sum([each for each in groups if profile(each) == wanted])

    def _pruned(self, left: _Left) -> _Left | None:
        """Without the devices whose value no constraint could have. None if it cannot finish."""
        requests = left.requests
        if not self._has_enough_groups(requests):
            return None
        for constraint in positions(_open_in(requests)):
            bound = tuple([r for r in requests if any(o.constraints >> constraint & 1 for o in r)])
            possible = 0
            for devices in self._constraints[constraint]:
                if self._has_enough(_Left(self._narrowed(bound, constraint, devices))):
                    possible |= devices
            requests = self._narrowed(requests, constraint, possible)
        left = left._replace(requests=requests)
        return left if self._has_enough(left) else None

    def _has_enough_groups(self, requests: tuple[Request, ...]) -> bool:
        """A group of five holds only two pairs, whichever constraints those are for."""
        self._step(sum(map(len, requests)))
        exclusive = [each for each in requests if not any(option.is_admin for option in each)]
        binding = [reduce(and_, [option.constraints for option in each]) for each in exclusive]
        for groups, constraints in self._groupings(reduce(or_, binding, 0)).items():
            needs: dict[int, tuple[int, int]] = {}  # by constraint: a count, and out of which
            for request, bound_by in zip(exclusive, binding, strict=True):
                if own := bound_by & constraints:
                    count, devices = needs.get(own & -own, (0, 0))
                    count += min([option.wanted for option in request])
                    needs[own & -own] = count, reduce(or_, [o.devices for o in request], devices)
            for size in sorted({count for count, _ in needs.values()}):
                self._step(1 + (len(needs) + len(groups)) // 4)
                usable = reduce(or_, [of for count, of in needs.values() if count >= size])
                room = sum([(each & usable).bit_count() // size for each in groups])
                if sum([count // size for count, _ in needs.values()]) > room:
                    return False
        return True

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


def _open_in(requests: tuple[Request, ...]) -> int:
    return reduce(or_, [option.constraints for each in requests for option in each])
