"""Benchmarks and tests share tests/support, and nothing else. import-linter cannot see folders that are no packages."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def imported(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from (prefix + each.name for each in node.names)


@pytest.mark.parametrize("folder", ["bench", "tests/support"])
def test_only_the_support_of_the_tests_is_shared(folder):
    assert {name.split(".")[1] for name in imported(folder) if name.startswith("tests.")} == {"support"}


def test_tests_import_no_benchmark():
    assert not [name for name in imported("tests") if name.split(".")[0] == "bench"]
