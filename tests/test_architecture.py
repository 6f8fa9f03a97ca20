"""The layout's rules: which way imports point, what they cost, and that they match the declared dependencies."""

import ast
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
ORDER = ["data", "runs", "text", "graph", "models", "training", "explain", "cli"]
SOURCES = [*(ROOT / "kgreason").rglob("*.py"), *(ROOT / "dashboard").rglob("*.py"), ROOT / "train.py"]
DECLARED = [
    Requirement(line) for line in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
]
HEAVY = {"torch", "transformers", "numba", "torch_geometric", "streamlit"}


def imports(path):
    """Wherever they stand: in functions and under TYPE_CHECKING too. Finding a package's files counts."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("find_spec"):
            yield ast.literal_eval(node.args[0])


def rank(module):
    """Root modules such as `storage` come first. `kgreason.load` stands with what it returns."""
    top, part, *_ = [*module.split("."), ""]
    if top != "kgreason":
        return len(ORDER)
    part = {"": "explain", "__init__": "explain", "load": "explain", "__main__": "cli"}.get(part, part)
    return ORDER.index(part) if part in ORDER else -1


def test_imports_point_up_the_order():
    ours = ("kgreason", "dashboard", "components", "views", "tests", "benchmarks")
    wrong = [
        f"{path.relative_to(ROOT)} imports {name}"
        for path in SOURCES
        for name in imports(path)
        if name.split(".")[0] in ours and rank(name) > rank(".".join(path.relative_to(ROOT).with_suffix("").parts))
    ]
    assert wrong == []


def test_the_order_names_every_package():
    assert {path.parent.name for path in (ROOT / "kgreason").glob("*/__init__.py")} == set(ORDER)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["--help"], 0),
        (["questions", "starter:dev"], 0),
        (["report"], 0),
        (["train", "unknown"], 2),
        (["train", "--questions", "starter:dev", "--graph", "starter", "--set", "unknown=1"], 2),
        (["predict", "unknown", "--questions", "starter:dev"], 2),
        (["evaluate", "starter/qagnn", "--questions", "unknown"], 2),
    ],
)
def test_light_commands_and_early_refusals_load_nothing_heavy(arguments, status):
    command = [sys.executable, "-X", "importtime", "-m", "kgreason", *arguments]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", cwd=ROOT)
    loaded = set(re.findall(r"^import time:.*\| +(\w+)$", result.stderr, re.MULTILINE))
    assert result.returncode == status and "click" in loaded
    assert not loaded & HEAVY


def test_the_dependencies_are_exactly_the_libraries_imported():
    modules = {name.split(".")[0] for path in SOURCES for name in imports(path)}
    modules -= {"kgreason", "components", "views", *sys.stdlib_module_names}
    providers = packages_distributions()
    imported = {canonicalize_name(providers.get(module, [module])[0]) for module in modules}
    assert imported == {canonicalize_name(requirement.name) for requirement in DECLARED}


def test_requirements_pin_every_dependency_within_its_range():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    pinned = dict(line.split("==") for line in lines if not line.startswith("#"))
    assert list(pinned) == [requirement.name for requirement in DECLARED]
    assert all(pinned[requirement.name] in requirement.specifier for requirement in DECLARED)
