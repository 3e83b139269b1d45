"""Entitlements and coverage are kept step by step, and have to equal those worked out afresh."""

import random
from fractions import Fraction

import pytest

import moorage
from moorage.core.audit import audit
from moorage.core.snapshot import fork
from moorage.core.state.sharing.division import Fill
from moorage.wire.events import parse_event
from tests.builders import deleted, node, pod, thing


@pytest.mark.parametrize("seed", range(4))
def test_a_fill_gives_out_just_the_amount_at_its_level(seed):
    rng, fill, terms = random.Random(seed), Fill(), {}
    for _ in range(400):
        number, scale = rng.randrange(12), rng.choice([1, 2**70])
        terms[number] = rng.randrange(9) * scale, rng.choice([1, 2, 3, 720_720 * 2**31])
        fill.set(number, *terms[number])
        total = sum(want for want, _ in terms.values())
        amount = Fraction(rng.randrange(4 * total + 2), 3)
        level = fill.level(amount.as_integer_ratio())
        assert (level is None) == (amount >= total)
        if level:
            assert sum(min(n, Fraction(*level) * weight) for n, weight in terms.values()) == amount


def many_queues(rng):
    parents = [thing("Queue", f"d{n}", spec={"weight": rng.randint(1, 2)}) for n in range(3)]
    guarantees = [{}, {}, {"cpu": "1"}, {"cpu": "3", "memory": "1Gi"}]
    return parents + [
        thing("Queue", f"q{n}", spec={"parent": f"d{n % 4}" * (n % 4 < 3), "guarantee": guarantee})
        for n, guarantee in enumerate(rng.choices(guarantees, k=40))
    ]


@pytest.mark.parametrize("seed", range(3))
def test_many_queues_whose_entitlements_keep_moving_are_decided_as_by_a_new_engine(seed):
    """Few sizes make many loads tie. A new engine has no estimates and no parked lanes."""
    rng, scheduler = random.Random(seed), moorage.Scheduler()
    engine, present = scheduler._engine, []

    def arrival():
        present.append(name := f"p{engine.position}-{len(present)}")
        requests = {"cpu": rng.choice("112"), "memory": rng.choice(["1Gi", "2Gi"])}
        labels = {"moorage/queue": f"q{min(rng.randrange(40), rng.randrange(60))}"}
        spec = {"resources": {"requests": requests}, "priority": rng.choice([0, 0, 0, 1])}
        return thing("Pod", name, labels, spec=spec)

    events = [*many_queues(rng), *[node(f"n{n}", "8", "12Gi") for n in range(6 + 4 * seed)]]
    events += [arrival() for _ in range(160)]
    kinds = set()
    for step in range(60):
        for event in events:
            engine.accept(parse_event(event))
        expected = fork(engine).schedule()
        decisions = scheduler.schedule()
        assert decisions == expected
        if step % 10 == 0:
            audit(engine)
        kinds.update(map(type, decisions))
        victims = [v.pod for each in decisions for v in getattr(each, "victims", ())]
        leaving = [*[key.removeprefix("default/") for key in victims], rng.choice(present)]
        events = [*[deleted(pod(name)) for name in leaving], arrival()]
    assert {moorage.Bind, moorage.Preempt} <= kinds
