"""What a broker can do to us: go silent, expand, forget, and ask for a token."""

import asyncio
import base64
import json
import signal
import time

import confluent_kafka
import pytest
from confluent_kafka.admin import ConfigResource, ConfigSource

from moorage.client import Client
from moorage.kafka import batches
from moorage.kafka.brokers import Brokers, KafkaUnavailable
from moorage.kafka.source import open_events
from moorage.kafka.topics import ensure_topics
from moorage.log.loss import AcceptedLosses
from moorage.wire.errors import MoorageError
from scripts.local_services import Kafka, free_port
from scripts.proxy import Proxy
from tests.builders import large_node, small_pod
from tests.service.harness import Serve, Topics, eventually

OAUTH = "org.apache.kafka.common.security.oauthbearer"


@pytest.fixture(scope="module")
def broker(kafka):
    """It forgets idle producers within a second. `proxied` and `oauth` are further listeners."""
    broker, inner = Kafka(), free_port()
    broker.oauth, broker.proxy = f"127.0.0.1:{free_port()}", Proxy(inner)
    broker.proxied = f"127.0.0.1:{broker.proxy.port}"
    broker.properties["listeners"] += f",OAUTH://{broker.oauth},PROXIED://127.0.0.1:{inner}"
    broker.properties["advertised.listeners"] += (
        f",OAUTH://{broker.oauth},PROXIED://{broker.proxied}"
    )
    broker.properties["listener.security.protocol.map"] += ",OAUTH:SASL_PLAINTEXT,PROXIED:PLAINTEXT"
    broker.properties |= {
        "transactional.id.expiration.ms": 500,
        "transaction.remove.expired.transaction.cleanup.interval.ms": 200,
        "listener.name.oauth.sasl.enabled.mechanisms": "OAUTHBEARER",
        "listener.name.oauth.oauthbearer.connections.max.reauth.ms": 600_000,
        "listener.name.oauth.oauthbearer.sasl.jaas.config": (
            f'{OAUTH}.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";'
        ),
    }
    with broker, broker.proxy:
        yield broker


def token(lifetime_s):
    """An unsigned JWT, which is what the broker's default validator takes."""
    claims = {"sub": "moorage", "exp": time.time() + lifetime_s}
    parts = (json.dumps(each).encode() for each in ({"alg": "none"}, claims))
    return "".join(base64.urlsafe_b64encode(part).decode().rstrip("=") + "." for part in parts)


@pytest.fixture
def token_file(tmp_path, monkeypatch):
    monkeypatch.setenv("MOORAGE_KAFKA_SECURITY_PROTOCOL", "SASL_PLAINTEXT")
    monkeypatch.setenv("MOORAGE_KAFKA_SASL_MECHANISM", "OAUTHBEARER")
    monkeypatch.setenv("MOORAGE_KAFKA_TOKEN_FILE", str(tmp_path / "token"))
    return tmp_path / "token"


async def test_a_token_that_expires_is_read_again_from_its_file(broker, pool, token_file):
    token_file.write_text(token(4) + "\n")
    async with Client(broker.oauth, pool=pool) as client:
        await client.add_node("n1", cpu=1)
        token_file.write_text(token(600) + "\r\n", encoding="utf-8-sig")
        await asyncio.sleep(4)  # the broker ends the sessions that the first token opened
        await client.add_node("n2", cpu=1)
    topics = Topics(broker.hosts, pool)
    partition = confluent_kafka.TopicPartition(topics.events, 0)
    assert topics.consumer().get_watermark_offsets(partition) == (0, 2)


async def test_a_refused_or_missing_token_is_named_but_not_shown(broker, pool, token_file):
    with pytest.raises(MoorageError, match="MOORAGE_KAFKA_TOKEN_FILE: cannot read"):
        Brokers(broker.oauth)
    token_file.write_text('{"access_token": "secret"}')
    with pytest.raises(MoorageError, match=f"{token_file} holds no token"):
        Brokers(broker.oauth)
    token_file.write_text(expired := token(-600))
    with pytest.raises(KafkaUnavailable, match="refuses the token") as refusal:
        await ensure_topics(Brokers(broker.oauth), pool)
    assert expired not in str(refusal.value)


async def test_an_expired_transactional_id_costs_no_term(broker, postgres, pool):
    topics = Topics(broker.hosts, pool)
    async with Serve(broker.hosts, postgres, pool) as serve:
        await serve.leading()
        topics.send(large_node("n1"))
        sent = []

        async def has_expired():
            sent.append(f"default/p{len(sent)}")
            topics.send(small_pod(sent[-1][8:]))
            await topics.read(len(sent))
            return "replaced the Kafka producer" in serve.output

        await eventually(has_expired, "the id to expire", every_s=1)
    assert [each["pod"] for each in await topics.read(len(sent))] == sent
    assert "try again" not in serve.output


async def test_dropped_connections_cost_the_leader_no_term_and_a_client_no_error(
    broker, postgres, pool
):
    async with (
        Serve(broker.proxied, postgres, pool) as serve,
        Client(broker.proxied, pool=pool) as client,
        client.decisions(1) as decisions,
    ):
        await client.add_node("n1", cpu=1)
        await client.submit_pod("before")
        assert (await anext(decisions)).pod == "default/before"
        broker.proxy.drop()
        await client.submit_pod("after")
        assert (await anext(decisions)).pod == "default/after"
    assert "try again" not in serve.output


async def test_silent_bootstrap_servers_are_passed_over(kafka, postgres, pool):
    with Proxy(free_port()) as one, Proxy(free_port()) as two:
        one.silence()
        two.silence()
        hosts = f"127.0.0.1:{one.port},127.0.0.1:{two.port},{kafka}"
        async with Serve(hosts, postgres, pool) as serve, Client(hosts, pool=pool) as client:
            await client.submit_pod("a")
            async with client.decisions(1) as decisions:
                assert (await anext(decisions)).pod == "default/a"
    assert "try again" not in serve.output


async def test_topics_take_all_but_their_cleanup_policy_from_the_cluster(kafka, pool):
    await ensure_topics(Brokers(kafka), pool)
    topics = Topics(kafka, pool)
    resources = [ConfigResource("TOPIC", name) for name in (topics.events, topics.decisions)]
    for described in topics.admin.describe_configs(resources).values():
        own = ConfigSource.DYNAMIC_TOPIC_CONFIG.value
        settings = {each.name for each in described.result().values() if each.source == own}
        assert settings == {"cleanup.policy"}


async def test_a_running_leader_notices_a_recreated_topic_that_has_outgrown_the_old(
    kafka, postgres, pool, topics
):
    async with Serve(kafka, postgres, pool) as serve:
        topics.send(large_node("n1"), small_pod("a"))
        await topics.read(1)
        serve.signal(signal.SIGSTOP)
        await topics.recreate(topics.events)
        topics.send(*(small_pod(name) for name in ("skipped", "skipped-too", "b", "c")))
        serve.signal(signal.SIGCONT)
        assert await serve.exited() == 2
    assert f"{topics.events} is not the topic that this log was read from" in serve.lines[-1]
    assert len(await topics.read(1)) == 1


async def read_all(kafka, pool, count):
    """What each fetch gave, as the names of pods or as (offset, why it was refused)."""
    brokers, fetches = Brokers(kafka), []
    layout = await ensure_topics(brokers, pool)
    async with (
        open_events(brokers, pool, layout, None, AcceptedLosses("")) as reader,
        asyncio.timeout(90),
    ):
        while sum(map(len, fetches)) < count:
            await reader.fetch(0.1)
            fetches.append(
                [
                    (int(source.rpartition(":")[2]), parsed.message)
                    if isinstance(parsed, MoorageError)
                    else parsed.object.metadata.name
                    for parsed, source in reader.inputs([])
                ]
            )
    return fetches


def padded(name, size):
    return json.dumps(small_pod(name)).encode().ljust(size)


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
async def test_a_fetch_is_bounded_by_what_it_expands_to(kafka, pool, topics, codec):
    topics.reconnect(**{"compression.type": codec, "message.max.bytes": 2**21})
    names = [f"p{number}" for number in range(30)]
    topics.send(*(padded(name, 2**20) for name in names))
    fetches = await read_all(kafka, pool, 30)
    assert [name for fetch in fetches for name in fetch] == names
    assert max(map(len, fetches)) <= batches.FETCH_BYTES // 2**20


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
async def test_a_batch_that_expands_too_far_is_rejected_unless_it_was_aborted(
    kafka, pool, topics, codec, monkeypatch
):
    monkeypatch.setattr(batches, "MAX_BATCH_BYTES", 100_000)
    topics.reconnect(**{"compression.type": codec, "linger.ms": 9000, "transactional.id": pool})
    producer = topics.producer
    producer.init_transactions()
    producer.list_topics(topics.events)  # or the first record may leave by itself
    for size, end in [
        (60_000, producer.abort_transaction),  # offsets 0 and 1, and a marker
        (60_000, producer.commit_transaction),
        (40_000, producer.commit_transaction),
    ]:
        producer.begin_transaction()
        topics.send(padded("a", size), padded("b", size), partition=0)
        end()
    (offset, why), *rest = [each for fetch in await read_all(kafka, pool, 3) for each in fetch]
    assert (offset, rest) == (3, ["a", "b"])
    assert "offsets 3 to 4 expands past the limit" in why
