"""Each stored field keeps its name and its meaning. After `prune`, a snapshot is the only copy."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import fields

from moorage.core.pods.pod import Pod
from moorage.core.snapshot import UnreadableSnapshot, capture, restore
from moorage.log.replica import Replica
from moorage.log.store import open_log
from moorage.wire.pods import PodSpec

DUMPS = sorted(Path(__file__).parent.glob("fields-*.sql"))
every_dump = pytest.mark.parametrize("dump", DUMPS, ids=lambda path: path.stem)


async def read(dump, folder):
    """The snapshot's chunks, and the state that the log's rows give at the same cycle."""
    db = str(folder / f"{dump.stem}.db")
    with closing(sqlite3.connect(db)) as connection:
        connection.executescript(dump.read_text())
    folded = Replica()
    async with open_log(db, "default") as log:
        snapshot = await log.snapshot((await log.head()).cycle)
        await folded.catch_up(log, snapshot.cycle)
    return list(snapshot.chunks()), folded.engine


@every_dump
async def test_a_snapshot_restores_the_state_that_its_log_gives(dump, tmp_path):
    chunks, folded = await read(dump, tmp_path)
    assert list(capture(restore(chunks))) == list(capture(folded))


async def test_every_field_of_a_pod_is_in_a_stored_snapshot(tmp_path):
    stored = set()
    for dump in DUMPS:
        chunks, _ = await read(dump, tmp_path)
        stored.update(*json.loads(chunks[-1])["pods"])
    remedy = "see Reading a new field of a pod, in CONTRIBUTING.md"
    assert {each.encode_name for each in fields(Pod)} == stored, remedy


@every_dump
async def test_a_field_that_is_kept_on_the_pod_is_not_in_its_template_too(dump, tmp_path):
    """There it would give each replica a class of its own."""
    _, folded = await read(dump, tmp_path)
    # A pod's `priority` is worked out from the template's.
    names = set(Pod.__struct_fields__) & set(PodSpec.__struct_fields__) - {"priority"}
    for pod in folded.machine.cluster.pods.values():
        for name in {"node_name", *names}:
            blank = getattr(pod.template.spec, name) == getattr(PodSpec(), name)
            assert blank, f"take {name} out of the spec in `split_per_pod`"


@pytest.mark.parametrize("name", [b'"finished"', b'"spoiled"', b'"templates"', b'"ignored"'])
async def test_a_snapshot_with_an_unknown_field_is_refused(name, tmp_path):
    chunks, _ = await read(DUMPS[0], tmp_path)
    extended = [chunk.replace(name + b":", b'"later":1,' + name + b":") for chunk in chunks]
    with pytest.raises(UnreadableSnapshot, match="unknown field `later`"):
        restore(extended)


def test_a_pod_with_a_claim_in_a_snapshot_of_the_first_release_goes_on_waiting():
    """That release kept the entries' names in the template, and not which claims they meant."""
    engine = restore(Path(__file__).with_name("claims-1.jsonl").read_bytes().splitlines())
    assert engine.schedule() == []
    assert "names no claim" in engine.explain("default/p")["infeasible"]["n1"][0]
