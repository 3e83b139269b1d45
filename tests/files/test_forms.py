"""The same objects, in every form that people have them in, give the same events."""

import json
import tracemalloc
from functools import partial

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage.files.documents import Document
from moorage.files.reader import read_documents
from moorage.wire.errors import MoorageError
from moorage.wire.events import parse_event
from tests.builders import node, pod
from tests.files.reading import read_paths

PODS = [pod("a", priority=100), pod("bé", nodeSelector={"k": 'v"}]'}), pod("c")]
KINDLESS = [{key: value for key, value in each.items() if key != "kind"} for each in PODS]
LIST = {"apiVersion": "v1", "items": PODS, "kind": "List", "metadata": {"count": 1234.5}}
TYPED = {"kind": "PodList", "apiVersion": "v1", "items": KINDLESS}
compact = partial(json.dumps, ensure_ascii=False)
pretty = partial(json.dumps, indent=4)

FORMS = {
    "JSON Lines": "".join(compact(each) + "\n" for each in PODS),
    "lines with gaps and no last newline": "\n\n  ".join(map(compact, PODS)),
    "lines with commas and comments": "# pods\n// all\n" + ",\n".join(map(compact, PODS)),
    "values on one line": "".join(map(compact, PODS)),
    "kubectl --watch": "".join(pretty({"type": "ADDED", "object": each}) + "\n" for each in PODS),
    "array": compact(PODS),
    "array with tabs": json.dumps(PODS, indent="\t"),
    "List": pretty(LIST),
    "List on one line": compact(LIST) + "\n",
    "List in a List": compact({"kind": "List", "items": [TYPED]}),
    "PodList": compact(TYPED),
    "PodList with its kind last": pretty(TYPED, sort_keys=True),
    "empty lists first": '[]\n{"kind": "List", "items": null}\n{"items": [], "kind": "PodList"}\n'
    + compact(PODS),
    "YAML documents": yaml.safe_dump_all(PODS, allow_unicode=True),
    "YAML from Helm": "".join(
        f"---\n# Source: empty.yaml\n\n---\n# Source: pod.yaml\n{yaml.safe_dump(each)}"
        for each in PODS
    )
    + "---\n",
    "YAML with directives": yaml.safe_dump_all(PODS, version=(1, 1), explicit_end=True),
    "YAML in flow style": yaml.safe_dump_all(PODS, default_flow_style=True, explicit_start=True),
    "YAML indented": "".join(f"  {line}\n" for line in yaml.safe_dump(PODS).splitlines()),
    "YAML in a Markdown fence": f"```yaml\n{yaml.safe_dump_all(PODS)}```\n",
    "YAML List": yaml.safe_dump(LIST),
    "YAML PodList with its kind last": yaml.safe_dump(TYPED),
    "JSON between markers": "---\n".join(pretty(each) + "\n" for each in PODS),
    "JSON and YAML joined": f"{pretty(PODS[0])}\n{yaml.safe_dump(PODS[1])}{pretty(PODS[2])}",
    "joined files with marks": "".join(f"\ufeff---\n{yaml.safe_dump(each)}" for each in PODS),
}
SAVED_AS = {
    "plain": str.encode,
    "CRLF and a mark": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
}


def in_chunks(content, size):
    chunks = (content[at : at + size] for at in range(0, len(content), size))
    return read_documents(lambda: next(chunks, b""))


def outline(documents):
    return [(each.line, getattr(each, "content", None)) for each in documents]


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_form(read, text, save):
    reading = read(save(text))
    assert (reading.errors, reading.warnings) == ([], [])
    assert reading.events == [parse_event(each) for each in PODS]


@pytest.mark.parametrize("size", [1, 7])
@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_chunk_size_changes_nothing(text, size):
    content = SAVED_AS["CRLF and a mark"](text)
    assert outline(in_chunks(content, size)) == outline(in_chunks(content, 1 << 16))


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(list(FORMS.values())), st.data())
def test_damage_never_costs_the_next_document(text, data):
    content = text.encode()
    start = data.draw(st.integers(0, len(content)))
    noise = data.draw(st.sampled_from([b"", *(bytes([each]) for each in b'{}[]",:&*!\t\n\xff-')]))
    damaged = content[:start] + noise + content[start + data.draw(st.integers(0, 40)) :]
    last = list(in_chunks(damaged + b"\n---\nkind: Last\n", 64))[-1]
    assert isinstance(last, Document)
    assert last.kind == "Last"


def test_sources_are_the_lines_where_objects_start(read):
    text = f"# nodes\n{compact(node('n'))}\n{pretty([{'kind': 'Secret'}] * 2)}\n---\n\nkind: Secret"
    assert [source for _, source in read(text).inputs] == ["in:2", "in:4", "in:7", "in:13"]


def test_anchors_and_merges(read):
    reading = read("""
kind: PodList
items:
- metadata: {name: a}
  spec: &first {priority: 1, nodeSelector: {disk: ssd}}
- metadata: {name: b}
  spec: &second {<<: *first, priority: 2}
- metadata: &first {name: c}
  spec: {<<: *second}
""")
    specs = [(each.object.spec.priority, each.object.spec.node_selector) for each in reading.events]
    assert specs == [(1, {"disk": "ssd"}), (2, {"disk": "ssd"}), (2, {"disk": "ssd"})]


def test_yaml_oddities_stay_as_written(read):
    labels = "{day: 2026-01-05, zone: 010, at: 1:30, on: x, 8080: y2, sign: =}"
    (event,) = read(f"kind: Pod\nmetadata: {{name: a, labels: {labels}}}\nspec:").events
    assert event.object.metadata.labels == {
        "day": "2026-01-05",
        "zone": "010",
        "at": "1:30",
        "on": "x",
        "8080": "y2",
        "sign": "=",
    }


@pytest.mark.parametrize("dump", [pretty, yaml.safe_dump])
def test_items_of_another_kind_are_no_list(read, dump):
    reading = read(dump({"items": [{"price": 3}], "kind": "Basket"}))
    assert reading.errors == []
    assert [(each.type, each.kinds) for each in reading.events] == [("IGNORED", ("Basket",))]


def test_folders_are_read_in_order_without_hidden_or_other_files(tmp_path):
    for name in ("b.YML", "a.json", "sub/c.yaml", ".hidden.yaml", ".git/d.yaml", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(compact(pod(name)))
    assert read_paths(str(tmp_path)).names == ["a.json", "b.YML", "sub/c.yaml"]


def test_a_missing_file_or_an_empty_folder_is_an_error(tmp_path):
    with pytest.raises(MoorageError, match=r"nope\.yaml: no such file"):
        read_paths("nope.yaml")
    with pytest.raises(MoorageError, match="files in this folder"):
        read_paths(str(tmp_path))


PADDED = {"metadata": {"name": "a", "annotations": {"note": "x" * 8000}}}
LARGE = {
    "JSON Lines": ("", compact(PADDED | {"kind": "Pod"}) + "\n", ""),
    "array on one line": ("[", compact(PADDED | {"kind": "Pod"}) + ",", "]"),
    "PodList with its kind last": ('{"items": [', pretty(PADDED) + ",", '], "kind": "PodList"}'),
    "YAML documents": ("", "---\n" + yaml.safe_dump(PADDED | {"kind": "Pod"}), ""),
    "YAML PodList": ("items:\n", yaml.safe_dump([PADDED]), "kind: PodList\n"),
}


@pytest.mark.parametrize(("head", "item", "tail"), LARGE.values(), ids=LARGE)
def test_large_input_is_never_held_whole(head, item, tail):
    chunks = (each.encode() for each in [head, *[item] * 2000, tail] if each)  # 16 MB
    tracemalloc.start()
    try:
        pods = sum(each.kind == "Pod" for each in read_documents(lambda: next(chunks, b"")))
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert pods == 2000
    assert peak_bytes < 4_000_000
