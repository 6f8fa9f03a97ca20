"""Installing into a clean environment outside the checkout. The dependencies are borrowed from this one."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.cli.servers import free_port, serving

pytestmark = pytest.mark.skipif(os.name != "posix", reason="assumes a POSIX environment's layout")
ROOT = Path(__file__).parent.parent
EXPLAIN = [
    "explain",
    "starter/qagnn-ibks",
    "--question",
    "Where does a bee live?",
    "--choice",
    "hive",
    "--choice",
    "car",
]
OPEN_THE_APP = """
from streamlit.testing.v1 import AppTest
from kgreason.storage import ROOT
app = AppTest.from_file(str(ROOT / "dashboard" / "app.py"), default_timeout=300).run()
assert not app.exception and not app.error, [*app.exception, *app.error]
assert app.get("bidi_component"), "no graph was drawn"
"""


@dataclass
class Environment:
    folder: Path
    packages: Path

    @property
    def options(self):
        variables = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "KGREASON_DATA")}
        return {"cwd": self.folder, "env": variables | {"KGREASON_HOME": str(self.folder / "home")}}

    def run(self, program, *arguments):
        command = [self.folder / "bin" / program, *arguments]
        result = subprocess.run(command, capture_output=True, encoding="utf-8", **self.options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def files(self):
        paths = (path for path in (self.packages / "kgreason").rglob("*") if "__pycache__" not in path.parts)
        return {path.relative_to(self.packages).as_posix(): path.read_bytes() for path in paths if path.is_file()}


def install(folder, *what):
    venv.create(folder, symlinks=True)
    environment = Environment(folder, next(folder.glob("lib/*/site-packages")))
    # Python reads no .pth file in a folder that is added this way, so the checkout stays out of reach.
    (environment.packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    flags = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed", "--no-compile", "--no-cache-dir"]
    environment.run("python", "-m", "pip", "install", *flags, *what)
    return environment


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The working tree, with local runs lying in it, as a repository that ignores nothing."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("kgreason", "dashboard", "checkpoints"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", "local", "replaced"))
    for name in ("pyproject.toml", "README.md", "LICENSE", "train.py"):
        shutil.copy(ROOT / name, folder)
    for name in ("local", "replaced"):
        shutil.copytree(folder / "checkpoints" / "starter", folder / "checkpoints" / name / "starter")
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "--force", "."], [*author, "commit", "--message", "Copy"]):
        subprocess.run(["git", *command], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def from_wheel(source, tmp_path_factory):
    """The wheel is built from the sdist, so that both are checked."""
    folder = tmp_path_factory.mktemp("wheel")

    def build(target, project):
        command = [sys.executable, "-m", "hatchling", "build", "--target", target, "--directory", folder / target]
        subprocess.run(command, cwd=project, check=True, capture_output=True)
        return next((folder / target).iterdir())

    shutil.unpack_archive(build("sdist", source), folder / "unpacked")
    return install(folder / "environment", build("wheel", next((folder / "unpacked").iterdir())))


def test_the_wheel_adds_one_name_with_the_dashboard_and_only_the_shipped_checkpoints(from_wheel, source):
    added = {path.name for path in from_wheel.packages.iterdir() if path.suffix not in (".dist-info", ".pth")}
    assert added == {"kgreason"}
    tracked = subprocess.check_output(
        ["git", "ls-files", "kgreason", "dashboard", "checkpoints"], cwd=source, text=True
    )
    shipped = [path for path in tracked.splitlines() if not path.startswith(("checkpoints/local", "checkpoints/repl"))]
    assert set(from_wheel.files()) == {f"kgreason/{path.removeprefix('kgreason/')}" for path in shipped}
    assert "kgreason/dashboard/.streamlit/config.toml" in from_wheel.files()


def test_the_installed_dashboard_serves_and_draws(from_wheel):
    command = [from_wheel.folder / "bin" / "kgreason", "dashboard", "--no-browser"]
    with serving(command, free_port(), **from_wheel.options):
        from_wheel.run("python", "-c", OPEN_THE_APP)


def test_installed_training_writes_to_the_users_folder_and_explain_then_uses_it(from_wheel):
    def fingerprint():
        explanation = json.loads(from_wheel.run("kgreason", *EXPLAIN, "--format", "json"))
        assert sum(choice["probability"] for choice in explanation["choices"]) == pytest.approx(1, abs=1e-4)
        return explanation["origin"]["checkpoint_fingerprint"]

    before, shipped = from_wheel.files(), fingerprint()
    quick = ["--set", "data.limit=8", "--set", "training.epochs=1"]
    from_wheel.run("kgreason", "train", "--model", "qagnn-ibks", *quick)
    assert (from_wheel.folder / "home/checkpoints/local/starter/qagnn-ibks/checkpoint.json").is_file()
    assert fingerprint() != shipped and from_wheel.files() == before


def test_a_git_url_installs_the_same_files(from_wheel, source, tmp_path):
    from_git = install(tmp_path, f"git+{source.as_uri()}")
    assert from_git.files() == from_wheel.files()
    assert "starter/qagnn-ibks" in from_git.run("kgreason", "report")


def test_an_editable_install_holds_no_copies(source, tmp_path):
    editable = install(tmp_path, "--editable", source)
    assert editable.files() == {}
    root = editable.run("python", "-c", "from kgreason.storage import ROOT; print(ROOT)")
    assert Path(root.strip()).samefile(source)
