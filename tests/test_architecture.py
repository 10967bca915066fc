"""Imports point inward, and the mathematics touches no clock, file, socket or logger."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import stillmark

ROOT = Path(stillmark.__file__).parent
LAYERS = [
    {"estimation"},
    {"survey"},
    {"config"},
    {"formats", "engine"},
    {"store", "fitting"},
    {"alarms"},
    {"pipeline"},
    {"presentation"},
    {"service"},
    {"demo"},
    {"cli"},
]
DEPTH = {package: depth for depth, layer in enumerate(LAYERS, 1) for package in layer}
PIPELINE = [
    "graph",
    "audit",
    "tracking",
    "admission",
    "announcing",
    "offline",
    "results",
    "monitor",
    "requests",
    "output",
    "replay",
]
OUTSIDE_WORLD = {
    "asyncio",
    "io",
    "logging",
    "os",
    "pathlib",
    "random",
    "socket",
    "sqlite3",
    "structlog",
    "time",
}
MODULES = sorted(path for path in ROOT.glob("*/**/*.py"))


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("package", sorted({path.relative_to(ROOT).parts[0] for path in MODULES}))
def test_imports_point_inward(package):
    for path in (ROOT / package).rglob("*.py"):
        tree = ast.parse(path.read_text())
        for top, *rest in imports(tree):
            if top == "stillmark" and rest and rest[0] != package:
                assert DEPTH.get(rest[0], 0) < DEPTH[package], f"{path.name} imports {rest[0]}"
            if package in ("estimation", "survey", "engine"):
                assert top not in OUTSIDE_WORLD, f"{path.name} imports {top}"
        if package in ("estimation", "survey", "engine"):
            called = {ast.unparse(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
            assert not called & {"open", "print", "datetime.now"}, path.name


def test_the_parts_of_the_pipeline_are_layered_too():
    for path in set((ROOT / "pipeline").rglob("*.py")) - {ROOT / "pipeline/__init__.py"}:
        part = path.relative_to(ROOT).with_suffix("").parts[1]
        for names in imports(ast.parse(path.read_text())):
            if names[:2] == ["stillmark", "pipeline"]:
                assert PIPELINE.index(names[2]) <= PIPELINE.index(part), f"{path.name} imports {names[2]}"


def test_the_command_line_starts_without_the_heavy_libraries():
    listing = "import sys, stillmark.cli.main; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", listing], capture_output=True, text=True, check=True
    ).stdout
    assert not {"numpy", "numba", "polars", "pydantic", "scipy", "aiohttp"} & set(loaded.split())
