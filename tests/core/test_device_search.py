"""The search on one node gives the first allocation, and does not give up on ordinary claims."""

import random
from itertools import combinations

import pytest

from moorage.core.state.claims import search
from moorage.core.state.claims.search import Option, Search
from moorage.core.state.claims.slices import bits, positions
from tests.builders import node
from tests.claim_builders import GPU, claiming, device, device_class, device_slice, request, same
from tests.core.schedulers import RealScheduler, decide, play


def every_allocation(requests, constraints, chosen=()):
    if not requests:
        yield [(option.number, position) for option, position in chosen]
        return
    for option in requests[0]:
        busy = {p for other, p in chosen if other.claim == option.claim or not option.is_admin}
        for some in combinations(
            [p for p in positions(option.devices) if p not in busy], option.wanted
        ):
            more = [*chosen, *[(option, p) for p in some]]
            bound = [
                [p for o, p in more if o.constraints >> n & 1] for n in range(len(constraints))
            ]
            if all(
                any(all(sharing >> p & 1 for p in devices) for sharing in values)
                for devices, values in zip(bound, constraints, strict=True)
            ):
                yield from every_allocation(requests[1:], constraints, more)


def test_it_agrees_with_trying_everything():
    rng, outcomes = random.Random(1), set()
    for _ in range(1500):
        size, numbers = rng.randint(3, 8), iter(range(99))
        values = [[rng.randrange(3) for _ in range(size)] for _ in range(2)]
        constraints = [[bits(v == n for v in each) for n in range(3)] for each in values]
        requests = [
            tuple(
                Option(
                    next(numbers),
                    claim,
                    bits(rng.random() < 0.7 for _ in range(size)),
                    rng.choice([1, 1, 2, 3]),
                    rng.random() < 0.1,
                    rng.choice([0, 0, 0, 1, 2, 3]),
                )
                for _ in range(rng.choice([1, 1, 2]))
            )
            for claim in sorted(rng.randrange(2) for _ in range(rng.randint(1, 4)))
        ]
        expected = next(every_allocation(requests, constraints), None)
        assert Search(requests, constraints).first() == expected
        outcomes.add(expected is None)
    assert outcomes == {False, True}


def test_it_agrees_with_trying_everything_among_like_groups():
    rng, outcomes = random.Random(2), set()
    for _ in range(400):
        size, width, numbers = rng.choice([6, 8]), rng.choice([2, 3]), iter(range(99))
        groups = [bits(p // width == n for p in range(size)) for n in range(-(-size // width))]
        halves = [bits(p % 2 == n for p in range(size)) for n in range(2)]
        constraints = [groups, groups, groups, rng.choice([groups, halves])]
        sets = [*[(1 << size) - 1] * 4, halves[0], rng.getrandbits(size)]
        requests = [
            tuple(
                Option(
                    next(numbers),
                    place // 2,
                    rng.choice(sets),
                    rng.choice([1, 2, 2]),
                    rng.random() < 0.05,
                    rng.choice([0, 1 << place, 1 << place, rng.randrange(16)]),
                )
                for _ in range(rng.choice([1, 1, 1, 2]))
            )
            for place in range(rng.randint(3, 4))
        ]
        expected = next(every_allocation(requests, constraints), None)
        assert Search(requests, constraints).first() == expected
        outcomes.add(expected is None)
    assert outcomes == {False, True}


def pool(count, **attributes):
    cards = [
        device(f"g{n}", index=n, **{name: of(n) for name, of in attributes.items()})
        for n in range(count)
    ]
    return [node("n"), device_class(), device_slice("n", cards)]


def below(count):
    return f"{GPU}.index < {count}"


def pairs(count):
    names = [f"r{n}" for n in range(count)]
    return [*[request(name, count=2) for name in names], *[same("numa", name) for name in names]]


def beside_adapters(count, cards):
    return [
        *[request(f"card{n}", below(cards)) for n in range(count)],
        *[request(f"adapter{n}", f"!({below(cards)})") for n in range(count)],
        *[same("numa", f"card{n}", f"adapter{n}") for n in range(count)],
    ]


HARD = {
    "16 of 32 that match, and are listed in turn": (
        pool(32, numa=lambda n: n % 2),
        [request(count=16), same("numa")],
        list(range(0, 32, 2)),
    ),
    "16 that match, of which the first value has 15": (
        pool(32, numa=lambda n: int(n >= 15)),
        [request(count=16), same("numa")],
        list(range(15, 31)),
    ),
    "17 of two sixteens": (pool(32, numa=lambda n: n % 2), [request(count=17), same("numa")], None),
    "a later request needs the first devices": (
        pool(128),
        [request("any", count=16), request("low", below(16), count=16)],
        [*range(16, 32), *range(16)],
    ),
    "later requests want more than they share": (
        pool(128),
        [request("any", count=16), *[request(f"r{n}", below(15)) for n in range(16)]],
        None,
    ),
    "each of 32 requests is narrower than the last": (
        pool(32),
        [request(f"r{n}", below(32 - n)) for n in range(32)],
        list(range(31, -1, -1)),
    ),
    "a later request has none of the first seven values": (
        pool(128, numa=lambda n: n // 16),
        [request("any", count=15), request("last", f"{GPU}.index == 127"), same("numa")],
        list(range(112, 128)),
    ),
    "five pairs in four threes": (pool(12, numa=lambda n: n // 3), pairs(5), None),
    "nine pairs in eight threes": (pool(24, numa=lambda n: n // 3), pairs(9), None),
    "any two, and then a pair from each of eight threes": (
        pool(24, numa=lambda n: n // 3),
        [request("any", count=2), *pairs(8)],
        [0, 3, 1, 2, 4, 5, *[n for n in range(6, 24) if n % 3 != 2]],
    ),
    "any four, and then a pair from each of six threes": (
        pool(18, numa=lambda n: n // 3),
        [request("any", count=4), *pairs(6)],
        [0, 3, 6, 9, 1, 2, 4, 5, 7, 8, 10, 11, 12, 13, 15, 16],
    ),
    "five threes and seven pairs in eight fours": (
        pool(32, numa=lambda n: n // 4),
        [request(f"r{n}", count=2 + (n < 5)) for n in range(12)]
        + [same("numa", f"r{n}") for n in range(12)],
        None,
    ),
    "eight cards each beside an adapter, and the first has none": (
        pool(25, numa=lambda n: n if n < 9 else 1 + (n - 9) // 2),
        beside_adapters(8, cards=9),
        [*range(1, 9), *range(9, 25, 2)],
    ),
    "the same, with a card too few": (
        pool(22, numa=lambda n: n if n < 8 else 1 + (n - 8) // 2),
        beside_adapters(8, cards=8),
        None,
    ),
}


@pytest.mark.parametrize(("objects", "parts", "indexes"), HARD.values(), ids=HARD)
def test_a_hard_claim_is_answered(objects, parts, indexes):
    (decision,) = decide(*objects, *claiming("p", *parts))
    if indexes is None:
        assert decision["reasons"] == {"cannot allocate all claims": 1}
    else:
        assert [int(each["device"][1:]) for each in decision["claims"][0]["devices"]] == indexes


def test_past_its_bound_it_gives_up_and_says_so(monkeypatch):
    monkeypatch.setattr(search, "MOST_STEPS", 20)
    scheduler, parts = RealScheduler(), [request("a", count=4), request("b", below(4), count=4)]
    (refusal,) = play(scheduler, *pool(8), *claiming("p", *parts))
    assert "1 gave up the search for devices" in refusal["message"]
