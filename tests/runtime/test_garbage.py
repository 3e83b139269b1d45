"""Garbage that was frozen is still freed, and by no collection that walks all objects."""

import gc
import types
import weakref

import pytest

from moorage.runtime import garbage
from moorage.runtime.race import race
from tests.service.harness import eventually


class Ring:
    """Only the collector can free one."""

    def __init__(self, holds=None):
        self.itself, self.holds = self, holds


def alive(references):
    return sum(each() is not None for each in references)


@pytest.fixture(autouse=True)
def _thawed_afterwards():
    yield
    gc.unfreeze()


@pytest.fixture
def search(monkeypatch):
    """Makes a search among the rings alone, which spares it the objects of all other tests."""
    monkeypatch.setattr(garbage, "SLICE_OBJECTS", 8)

    def start():
        gc.freeze()
        started = garbage.Search()
        started._listed[:] = [each for each in started._listed if type(each) is Ring]
        return started

    return start


async def test_a_process_frees_old_cycles_with_small_collections(monkeypatch):
    monkeypatch.setattr(garbage, "SEARCH_EVERY_S", 0.1)
    monkeypatch.setattr(garbage, "SLICE_REST_S", 0)
    walked = []

    def count(phase, _):
        if phase == "start":
            walked.append(len(gc.get_objects()))

    async def work():
        kept, dropped = [Ring() for _ in range(50_000)], [Ring() for _ in range(50_000)]
        references = list(map(weakref.ref, dropped))
        gc.freeze()
        del dropped
        gc.callbacks.append(count)
        try:
            await eventually(lambda: not alive(references), "the rings to go", every_s=0.2)
        finally:
            gc.callbacks.remove(count)
        assert all(each.itself is each for each in kept)

    await race(work(), garbage.collect_in_small_steps())
    assert 0 < max(walked) < 25_000


@pytest.mark.parametrize("step", [1, -1], ids=["older holds newer", "newer holds older"])
def test_one_search_frees_a_chain_that_is_longer_than_a_group(search, step):
    rings = [Ring() for _ in range(100)][::step]
    for number in range(99):
        rings[number].holds = rings[number + 1]
    references, started = list(map(weakref.ref, rings)), search()
    del rings
    gc.collect()
    assert alive(references) == 100
    list(started.slices([]))
    assert alive(references) == 0


def test_what_the_roots_do_not_lead_to_is_kept_if_anything_else_does(search):
    hidden = Ring(Ring("still here"))
    list(search().slices([]))
    assert hidden.holds.itself.holds == "still here"
    assert gc.is_tracked(hidden)


@pytest.mark.parametrize("slices", [1, 14, 22, 35])
def test_a_search_does_not_keep_a_state_that_was_dropped(search, monkeypatch, slices):
    state = [Ring() for _ in range(100)]
    references, started = list(map(weakref.ref, state)), search()
    monkeypatch.setattr(garbage, "_searches", [started])
    going = started.slices([state[:20]])
    for _ in range(slices):
        next(going)
    del state
    garbage.collect_everything()
    assert alive(references) == 0
    assert not list(going)


def test_no_module_is_asked_for_its_referents(search, monkeypatch):
    """Asking `_asyncio` crashes some releases of Python 3.12."""
    asked, referents_of = [], gc.get_referents
    monkeypatch.setattr(gc, "get_referents", lambda *of: asked.extend(of) or referents_of(*of))
    module = types.ModuleType("holder")
    module.ring = Ring()
    started = search()
    started._listed += [module, vars(module), module.ring]
    list(started.slices([[module]]))
    assert module.ring in asked
    assert module not in asked
