"""The manual's links lead somewhere, and the examples that open its pages print what they show."""

import functools
import itertools
import re
import shlex
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command
from typer.testing import CliRunner

from moorage.cli.app import app
from tests.cli.commands import EXAMPLES, ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
# The other pages with commands are run beside the tests of those commands.
WITH_EXAMPLES = [
    "README.md",
    "docs/commands.md",
    "docs/devices.md",
    "docs/files.md",
    "docs/gangs.md",
    "docs/manifests.md",
    "docs/packing.md",
    "docs/placement.md",
    "docs/preemption.md",
    "docs/resource-claims.md",
    "docs/traces.md",
]


@functools.cache
def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


@functools.cache
def anchors_of(page):
    """Each heading's anchor as GitHub makes it, which numbers those that repeat."""
    tokens, anchors = tokens_of(page), set()
    for opening, inline in itertools.pairwise(tokens):
        if opening.type == "heading_open":
            text = "".join(child.content for child in inline.children)
            anchor = plain = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            repeats = 0
            while anchor in anchors:
                repeats += 1
                anchor = f"{plain}-{repeats}"
            anchors.add(anchor)
    return anchors


def links_of(page):
    """Each relative link or image, as written, with the file and the anchor that it means."""
    for token in tokens_of(page):
        for child in token.children or ():
            written = child.attrs.get("href") or child.attrs.get("src")
            if written and not (parts := urlsplit(written)).scheme:
                target = (page.parent / unquote(parts.path)).resolve() if parts.path else page
                yield written, target, unquote(parts.fragment)


def broken_links(page):
    return [
        written
        for written, target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_a_broken_link(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `b`, c?\n\n# A b c\n\n```sh\n# comment\n```\n\n"
        "[1](#a-b-c) [2](page.md#a-b-c-1) [3](#comment) ![4](gone.png) [5](https://example.com#x)"
    )
    assert broken_links(page) == ["#comment", "gone.png"]


def test_the_readme_leads_to_every_page():
    readme = ROOT / "README.md"
    linked = {target for _, target, _ in links_of(readme)} | {readme}
    assert [page.name for page in PAGES if page not in linked] == []


def test_every_command_is_in_the_table_of_commands():
    page = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    listed = re.findall(r"`(\w+)", " ".join(re.findall(r"^\| (`.*?) \| ", page, re.MULTILINE)))
    assert get_command(app).commands.keys() - set(listed) == set()


@pytest.fixture
def beside_the_examples(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)


def invoke(words):
    return CliRunner().invoke(app, shlex.split(words, comments=True))


def test_the_readmes_questions_about_the_demo_have_answers(beside_the_examples):
    assert invoke("run examples/cluster.yaml --db demo.db").exit_code == 0
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    questions = re.findall(r"^moorage (.* --db demo\.db.*)$", readme, re.MULTILINE)
    assert questions
    for words in questions:
        result = invoke(words)
        assert result.exit_code == 0, result.output
        assert len(result.stdout.splitlines()) > 1, words


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_examples_print_what_is_shown(name, tmp_path, beside_the_examples):
    """A YAML block that begins with a file's name is that file, and `…` is any lines."""
    blocks = [token for token in tokens_of(ROOT / name) if token.type == "fence"]
    for block in blocks:
        if named := re.match(r"# (\S+\.yaml)\n", block.content):
            (tmp_path / named[1]).write_text(block.content, encoding="utf-8")
    session = "".join(block.content for block in blocks if block.info == "console")
    steps = re.split(r"^\$ moorage ", session, flags=re.MULTILINE)[1:]
    assert steps
    for step in steps:
        words, piped, shown = re.fullmatch(
            r"([^\n]*?)(?: <<EOF\n(.*?\n)EOF)?\n(.*)", step, re.DOTALL
        ).groups()
        if piped:  # The runner's standard input has no descriptor to wait on.
            (tmp_path / "piped").write_text(piped, encoding="utf-8")
        result = invoke(re.sub(r" -(?= |$)", " piped", words))
        assert result.exit_code == (" rejected " in shown), result.output
        pattern = "(.*\n)*".join(map(re.escape, shown.split("…\n")))
        assert re.fullmatch(pattern, result.stdout), f"{words} printed:\n{result.stdout}"
