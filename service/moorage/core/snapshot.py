"""The durable state as JSON chunks: a heading, the objects, past uids, and the pods.

Records are immutable, so capturing copies only references. The chunks can then be encoded one at
a time while the engine goes on. A field that this release does not know is refused: dropping it
would restore a wrong state.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain

import msgspec
from msgspec.structs import replace

from moorage.batching import batched
from moorage.core.engine import Engine
from moorage.core.model.clock import SECOND_US
from moorage.core.model.stored_names import CHUNK_NAMES, HEADING_NAMES
from moorage.core.pods.additions import NO_ADDITIONS, Additions
from moorage.core.pods.pod import FailedStarts, Pod, PodClaim
from moorage.core.pods.rules import KeyValues
from moorage.core.pods.template import Template
from moorage.core.state.claims.store import AssumedClaim, Kept
from moorage.core.state.cluster import Cluster
from moorage.core.state.pod_mix import PodMix, StoredMix
from moorage.core.state.sharing.history import Totals
from moorage.core.state.sharing.memory import Remembered
from moorage.core.state.storage import AssumedVolume
from moorage.core.state.suspects import FailedBind
from moorage.core.state.sync import Sync
from moorage.wire.config import Config
from moorage.wire.errors import MoorageError
from moorage.wire.objects import AnyObject
from moorage.wire.pods import PodSpec

VERSION = 1
_RECORDS_PER_CHUNK = 500
_UIDS_PER_CHUNK = 10_000
_encode = msgspec.json.Encoder(order="deterministic").encode


class UnreadableSnapshot(MoorageError):
    """It is damaged, or from a newer release."""


class _Versioned(msgspec.Struct):
    version: int


class _Heading(msgspec.Struct, rename=HEADING_NAMES.__getitem__, forbid_unknown_fields=True):
    version: int
    time: datetime
    position: int
    seq: int
    ignored: int
    bindings: int
    records: int
    config: Config
    sync: Sync | None
    assumed_volumes: dict[str, AssumedVolume]
    budgets: dict[str, tuple[set[str], int]]
    failed_binds: dict[str, tuple[FailedBind, ...]] = {}
    gang_failed_starts: dict[str, FailedStarts] = {}
    expired_successes: dict[str, int] = {}
    given_classes: dict[str, str] = {}
    gone_nodes: list[str] = []
    usage_history: Totals = {}
    history_in_force: Totals = {}
    remembered_demand: dict[str, Remembered] = {}
    assumed_claims: dict[str, AssumedClaim] = {}
    pod_mixes: dict[str, StoredMix] = {}
    kept_devices: Kept = {}


class _Template(msgspec.Struct, array_like=True, omit_defaults=True, forbid_unknown_fields=True):
    namespace: str
    spec: PodSpec
    key_values: KeyValues
    additions: Additions | None = None


class _Chunk(
    msgspec.Struct, omit_defaults=True, rename=CHUNK_NAMES.__getitem__, forbid_unknown_fields=True
):
    objects: list[AnyObject] = []
    # The templates that this chunk's pods are the first to use. A pod's `template` is stored as a
    # number, which counts the templates of all chunks.
    templates: list[msgspec.Raw] = []
    pods: msgspec.Raw = msgspec.Raw(b"[]")
    ended: list[int] = []
    left_out: list[tuple[str, str]] = []


def capture(engine: Engine) -> Iterator[bytes]:
    """Equal states give equal bytes."""
    machine = engine.machine
    cluster, sync = machine.cluster, machine.sync
    ledger = cluster.ledger
    ledger.follow()
    objects = [each for stored in cluster.objects.values() for each in stored.values()]
    pods, past = list(cluster.pods.values()), cluster.past_attempts
    ended, left_out = list(past.ended), past.left_out.copy()
    if sync:
        listed = {kind: set(keys) for kind, keys in sync.listed.items()}
        sync = replace(sync, listed=listed, unplaced=set(sync.unplaced))
    heading = _Heading(
        version=VERSION,
        time=machine.time,
        position=machine.position,
        seq=machine.seq,
        ignored=machine.ignored,
        bindings=cluster.bindings,
        records=len(objects) + len(pods) + len(ended) + len(left_out),
        config=cluster.config,
        sync=sync,
        assumed_volumes=dict(cluster.storage.assumed_volumes),
        budgets={key: (set(each.named), each.gone) for key, each in cluster.budgets.by_key.items()},
        failed_binds=dict(cluster.suspects.failures),
        gang_failed_starts=dict(cluster.gangs.failed_starts),
        expired_successes=dict(cluster.gangs.expired_successes),
        given_classes=dict(cluster.storage.given_classes),
        gone_nodes=list(cluster.storage.gone_nodes),
        usage_history=ledger.history.totals(cluster.now_us // SECOND_US),
        history_in_force=dict(ledger.history.in_force),
        remembered_demand=dict(ledger.memory.by_name),
        assumed_claims=dict(cluster.resource_claims.assumed),
        kept_devices={key: dict(each) for key, each in cluster.resource_claims.kept.items()},
        pod_mixes={name: mix.stored() for name, mix in cluster.pod_mixes.items()},
    )
    object_chunks = (_Chunk(objects=batch) for batch in batched(objects, _RECORDS_PER_CHUNK))
    uid_chunks = chain(
        (_Chunk(ended=batch) for batch in batched(ended, _UIDS_PER_CHUNK)),
        (_Chunk(left_out=batch) for batch in batched(left_out.items(), _UIDS_PER_CHUNK)),
    )
    return map(_encode, chain([heading], object_chunks, uid_chunks, _pod_chunks(pods)))


def restore(chunks: Iterable[bytes]) -> Engine:
    try:
        return _restore(iter(chunks))
    except (msgspec.DecodeError, LookupError) as error:
        raise UnreadableSnapshot(
            f"the snapshot is damaged, or from a newer release: {error}"
        ) from None


def fork(engine: Engine) -> Engine:
    """Another engine in the same state. It takes as long as saving and loading a snapshot."""
    return restore(capture(engine))


def _pod_chunks(pods: list[Pod]) -> Iterator[_Chunk]:
    numbers: dict[Template, int] = {}
    by_content: dict[bytes, int] = {}
    new: list[msgspec.Raw] = []

    def number(template: Template) -> int:
        if template not in numbers:
            additions = None if template.additions == NO_ADDITIONS else template.additions
            namespace, values = template.rules.namespace, template.key_values
            content = _encode(_Template(namespace, template.written, values, additions))
            if content not in by_content:
                by_content[content] = len(by_content)
                new.append(msgspec.Raw(content))
            numbers[template] = by_content[content]
        return numbers[template]

    encode_pods = msgspec.json.Encoder(enc_hook=number, order="deterministic").encode
    for batch in batched(pods, _RECORDS_PER_CHUNK):
        encoded = msgspec.Raw(encode_pods(batch))
        yield _Chunk(templates=new.copy(), pods=encoded)
        new.clear()


def _with_own_claims(cluster: Cluster, pod: Pod) -> Pod:
    """Under rules 1 and 2 the template had the `resourceClaims`, with nothing but their names."""
    old = pod.template
    claims = tuple([PodClaim(each.name, "", False) for each in old.written.resource_claims])
    template = cluster.templates.of(pod, replace(old.written, resource_claims=()), old.additions)
    return replace(pod, template=template, resource_claims=claims)


def _restore(chunks: Iterator[bytes]) -> Engine:
    first = next(chunks, b"")
    if (version := msgspec.json.decode(first, type=_Versioned).version) != VERSION:
        raise UnreadableSnapshot(f"the snapshot has version {version}; upgrade Moorage to read it")
    heading = msgspec.json.decode(first, type=_Heading)
    engine = Engine()
    machine, cluster = engine.machine, engine.machine.cluster
    engine.advance(heading.time)
    engine.configure(heading.config)
    machine.position, machine.seq, machine.ignored = heading.position, heading.seq, heading.ignored
    machine.sync = heading.sync
    cluster.bindings = heading.bindings
    cluster.storage.given_classes = heading.given_classes
    for key, assumed in heading.assumed_volumes.items():
        cluster.storage.assume(key, assumed)

    past, templates = cluster.past_attempts, list[Template]()
    decode_template = msgspec.json.Decoder(_Template).decode
    decode_pods = msgspec.json.Decoder(list[Pod], dec_hook=lambda _, n: templates[n]).decode
    for chunk in map(msgspec.json.Decoder(_Chunk).decode, chunks):
        for each in chunk.objects:
            machine.object_events.store(each)
        past.ended.update(dict.fromkeys(chunk.ended))
        past.left_out.update(chunk.left_out)
        for stored in map(decode_template, chunk.templates):
            labels, additions = dict(stored.key_values), stored.additions or NO_ADDITIONS
            templates.append(
                cluster.templates.get(stored.namespace, stored.spec, labels, additions)
            )
        for pod in decode_pods(chunk.pods):
            is_early = pod.template.written.resource_claims
            cluster.put(None, _with_own_claims(cluster, pod) if is_early else pod)

    for key, assumed_claim in heading.assumed_claims.items():
        cluster.resource_claims.assume(key, assumed_claim)
    for key, by_user in heading.kept_devices.items():
        for user, devices in by_user.items():
            cluster.resource_claims.keep(key, user, devices)
    cluster.pod_mixes.update({name: PodMix.restored(m) for name, m in heading.pod_mixes.items()})
    for key, (named, gone) in heading.budgets.items():
        cluster.budgets.by_key[key].named, cluster.budgets.by_key[key].gone = named, gone
    for node, failures in heading.failed_binds.items():
        cluster.suspects.set_failures(node, failures)
    cluster.storage.gone_nodes = dict.fromkeys(heading.gone_nodes)
    cluster.gangs.failed_starts = heading.gang_failed_starts
    for key, count in heading.expired_successes.items():
        cluster.gangs.keep_successes(key, count)
    second, ledger = cluster.now_us // SECOND_US, cluster.ledger
    ledger.history.restore(heading.usage_history, heading.history_in_force, second)
    for name, remembered in heading.remembered_demand.items():
        ledger.use()
        ledger.memory.set(name, remembered)
    objects = sum(map(len, cluster.objects.values()))
    if objects + len(cluster.pods) + len(past.ended) + len(past.left_out) != heading.records:
        raise UnreadableSnapshot("the snapshot is damaged: part of it is missing")
    return engine
