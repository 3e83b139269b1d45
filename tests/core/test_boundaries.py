"""Rules about the core's borders that import-linter cannot see."""

import ast
from pathlib import Path

import moorage

SOURCE = Path(moorage.__file__).parent
CORE = set(SOURCE.glob("core/**/*.py"))


def uses(path):
    """Each attribute that the file reads or writes, with the source of what it belongs to."""
    nodes = ast.walk(ast.parse(path.read_text()))
    return [
        (ast.unparse(each.value), each.attr) for each in nodes if isinstance(each, ast.Attribute)
    ]


def test_nothing_outside_the_core_reaches_into_an_engine():
    inner = {"machine", "precedence", "classes", "loop"}
    reaching = [
        f"{path.relative_to(SOURCE)}: {owner}.{name}"
        for path in set(SOURCE.glob("**/*.py")) - CORE
        for owner, name in uses(path)
        if name in inner and (name != "loop" or "engine" in owner)
    ]
    assert reaching == []


def test_the_core_hides_no_import_from_run_time():
    assert len(CORE) > 50
    assert [path.name for path in CORE if "TYPE_CHECKING" in path.read_text()] == []
