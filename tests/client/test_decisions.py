import asyncio

import pytest

from moorage.client import Bind, KafkaUnavailable, OutOfStep
from moorage.kafka.brokers import Brokers
from tests.client.topics import bind, publish
from tests.service.harness import Topics


@pytest.fixture
async def leader(client, kafka, pool):
    """Publishes one transaction at each call."""
    async with Brokers(kafka).producer(transactional_id=pool) as producer:
        yield lambda *decisions, **options: publish(producer, pool, decisions, **options)


async def take(decisions):
    return await asyncio.wait_for(anext(decisions), 60)


async def first_from(client, start):
    async with client.decisions(start) as decisions:
        return await take(decisions)


async def settle(client, seq):
    """A commit is answered before readers can see it."""
    async with client.decisions(1) as decisions:
        while (await take(decisions)).seq < seq:
            pass


async def test_any_seq_is_found_among_aborted_transactions(client, leader):
    for first in (1, 11, 21):
        await leader(*(bind(seq, "aborted") for seq in range(first, first + 15)), commit=False)
        await leader(*(bind(seq) for seq in range(first, first + 10)))
    await leader(*(bind(seq, "aborted") for seq in range(31, 60)), commit=False)
    await settle(client, 30)
    for start in (1, 10, 11, 17, 30):
        found = await first_from(client, start)
        assert (found.seq, found.node) == (start, "n1")
    async with client.decisions(31) as decisions:
        await leader(bind(31))
        assert (await take(decisions)).node == "n1"
    with pytest.raises(OutOfStep, match="decision 40 was asked for, but the last is 3"):
        await first_from(client, 40)


async def test_now_is_when_the_block_is_entered_and_a_timeout_loses_nothing(client, leader):
    await leader(bind(1))
    await settle(client, 1)
    async with client.decisions() as decisions:
        await leader(bind(2))
        assert (await take(decisions)).seq == 2
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(decisions), 0.05)
        await leader(bind(3))
        assert (await take(decisions)).seq == 3


async def test_what_a_later_release_adds_is_skipped_but_a_gap_is_not(client, leader):
    async with client.decisions(1) as decisions:
        await leader({"type": "resize", "seq": 1}, "stray", bind(2) | {"zone": "a"}, bind(4))
        assert await take(decisions) == Bind(2, 2, "2026-01-05T10:00:00Z", "default/p2", "", "n1")
        for _ in range(2):
            with pytest.raises(OutOfStep, match="decision 3 was due, but 4 came"):
                await take(decisions)


async def test_a_seq_that_has_expired_is_an_error(client, leader):
    await leader(bind(5))
    with pytest.raises(OutOfStep, match="decision 4 was due, but 5 came"):
        await first_from(client, 4)


async def test_a_new_log_stops_a_follower_and_is_the_one_searched(client, leader):
    async with client.decisions(1) as decisions:
        await leader(bind(1), bind(2), bind(3))
        await leader(bind(1, "new"), bind(2, "new"), log_id=b"second")
        assert [(await take(decisions)).seq for _ in range(3)] == [1, 2, 3]
        with pytest.raises(OutOfStep, match="decision 4 was due, but 1 came"):
            await take(decisions)
    assert (await first_from(client, 2)).node == "new"


async def test_a_deleted_topic_is_an_error_and_not_silence(client, kafka, pool):
    topics = Topics(kafka, pool)
    async with client.decisions() as decisions:
        topics.admin.delete_topics([topics.decisions])[topics.decisions].result()
        with pytest.raises(KafkaUnavailable, match="topics have changed"):
            await take(decisions)
