"""What the tests may lean on."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("folder", ["tests", "harness", "examples"])
def test_nothing_imports_the_benchmarks(folder):
    """So that a benchmark can be changed or deleted freely. What both need is in harness/."""
    paths = list((ROOT / folder).rglob("*.py"))
    importing = re.compile(r"(?m)^\s*(from|import) benchmarks\b")
    assert paths and not [path for path in paths if importing.search(path.read_text(encoding="utf-8"))]
