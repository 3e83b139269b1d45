"""The durable state as JSON chunks: a heading, then the objects, then the pods.

Records are immutable, so capturing copies only references. The chunks can then be encoded one at
a time while the engine goes on.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain, islice
from typing import Any

import msgspec
from msgspec.structs import replace

from moorage.core.engine import Engine
from moorage.core.pod import Pod
from moorage.core.storage import Settlement
from moorage.core.sync import Sync
from moorage.core.template import KeyValues, Template
from moorage.wire.config import Config
from moorage.wire.errors import MoorageError
from moorage.wire.objects import AnyObject
from moorage.wire.pods import PodSpec

VERSION = 1
_RECORDS_PER_CHUNK = 500
_encode = msgspec.json.Encoder(order="deterministic").encode


class UnreadableSnapshot(MoorageError):
    """It is damaged, or from a newer release."""


class _Versioned(msgspec.Struct):
    version: int


class _Heading(_Versioned):
    time: datetime
    position: int
    seq: int
    ignored: int
    bindings: int
    records: int
    config: Config
    sync: Sync | None
    settled: dict[str, Settlement]
    budgets: dict[str, tuple[set[str], int]]


class _Chunk(msgspec.Struct, omit_defaults=True):
    objects: list[AnyObject] = []
    # Those that this chunk's pods are the first to use. A pod's `template` counts through them all.
    templates: list[msgspec.Raw] = []
    pods: msgspec.Raw = msgspec.Raw(b"[]")


def capture(engine: Engine) -> Iterator[bytes]:
    """Equal states give equal bytes."""
    cluster, sync = engine.cluster, engine.sync
    objects = [each for stored in cluster.objects.values() for each in stored.values()]
    pods = list(cluster.pods.values())
    if sync:
        listed = {kind: set(keys) for kind, keys in sync.listed.items()}
        sync = replace(sync, listed=listed, unplaced=set(sync.unplaced))
    heading = _Heading(
        *(VERSION, engine.time, engine.position, engine.seq, engine.ignored, cluster.bindings),
        len(objects) + len(pods),
        engine.config,
        sync,
        dict(cluster.storage.settled),
        {key: (set(each.named), each.gone) for key, each in cluster.budgets.by_key.items()},
    )
    object_chunks = (_Chunk(objects=batch) for batch in _batches(objects))
    return map(_encode, chain([heading], object_chunks, _pod_chunks(pods)))


def restore(chunks: Iterable[bytes]) -> Engine:
    try:
        return _restore(iter(chunks))
    except (msgspec.DecodeError, LookupError) as error:
        raise UnreadableSnapshot(f"the snapshot is damaged: {error}") from None


def _batches(records: Iterable[Any]) -> Iterator[list[Any]]:
    rest = iter(records)
    return iter(lambda: list(islice(rest, _RECORDS_PER_CHUNK)), [])


def _pod_chunks(pods: list[Pod]) -> Iterator[_Chunk]:
    numbers: dict[Template, int] = {}
    by_content: dict[bytes, int] = {}
    new: list[msgspec.Raw] = []

    def number(template: Template) -> int:
        if template not in numbers:
            content = _encode((template.rules.namespace, template.spec, template.key_values))
            if content not in by_content:
                by_content[content] = len(by_content)
                new.append(msgspec.Raw(content))
            numbers[template] = by_content[content]
        return numbers[template]

    encode_pods = msgspec.json.Encoder(enc_hook=number, order="deterministic").encode
    for batch in _batches(pods):
        encoded = msgspec.Raw(encode_pods(batch))
        yield _Chunk(templates=new.copy(), pods=encoded)
        new.clear()


def _restore(chunks: Iterator[bytes]) -> Engine:
    first = next(chunks, b"")
    if (version := msgspec.json.decode(first, type=_Versioned).version) != VERSION:
        raise UnreadableSnapshot(f"the snapshot has version {version}; upgrade Moorage to read it")
    heading = msgspec.json.decode(first, type=_Heading)
    engine = Engine()
    cluster = engine.cluster
    engine.advance(heading.time)
    engine.configure(heading.config)
    engine.position, engine.seq, engine.ignored = heading.position, heading.seq, heading.ignored
    engine.sync, cluster.bindings = heading.sync, heading.bindings
    for key, settlement in heading.settled.items():
        cluster.storage.settle(key, settlement)

    templates: list[Template] = []
    decode_template = msgspec.json.Decoder(tuple[str, PodSpec, KeyValues]).decode
    decode_pods = msgspec.json.Decoder(list[Pod], dec_hook=lambda _, n: templates[n]).decode
    for chunk in map(msgspec.json.Decoder(_Chunk).decode, chunks):
        for each in chunk.objects:
            engine.catalogue.store(each)
        for namespace, spec, values in map(decode_template, chunk.templates):
            templates.append(cluster.templates.get(namespace, spec, dict(values)))
        for pod in decode_pods(chunk.pods):
            cluster.put(None, pod)
            if pod.backoffs or pod.spared:
                cluster.start_timers(pod)

    for key, (named, gone) in heading.budgets.items():
        cluster.budgets.by_key[key].named, cluster.budgets.by_key[key].gone = named, gone
    if len(cluster.pods) + sum(map(len, cluster.objects.values())) != heading.records:
        raise UnreadableSnapshot("the snapshot is damaged: part of it is missing")
    return engine
