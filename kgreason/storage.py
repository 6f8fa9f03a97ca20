"""Where files live, how they are keyed, and how they are written so that a crash damages nothing."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout
from platformdirs import user_data_path

from kgreason.progress import note

PACKAGE = Path(__file__).parent
STARTER = PACKAGE / "starter"
# A wheel carries the dashboard and checkpoints inside the package; a checkout has them beside it.
INSTALLED = (PACKAGE / "dashboard").is_dir()
ROOT = PACKAGE if INSTALLED else PACKAGE.parent


def home() -> Path:
    """The folder for caches and downloads."""
    return Path(os.environ.get("KGREASON_HOME") or user_data_path("kgreason", appauthor=False)).expanduser()


def fingerprint(*parts: object) -> str:
    """A short stable hash of JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def file_fingerprint(path: Path) -> str:
    """A short hash of a file's content. For a big file it is remembered until the file is touched."""
    status = path.stat()

    def digest() -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]

    if status.st_size < 2**24:
        return digest()
    key = fingerprint(str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return (cached("digests", key, lambda folder: (folder / "sha256").write_text(digest())) / "sha256").read_text()


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path to write a file, or a new folder, at. It becomes `target` only if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.", suffix=".draft") as scratch:
        draft = Path(scratch) / target.name
        yield draft
        # Without this, a power cut could keep the new name and lose the content.
        for path in filter(Path.is_file, [draft, *draft.rglob("*")]):
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        draft.replace(target)


def remove_drafts(folder: Path, name: str) -> None:
    """Remove what killed `atomic` writes left of `name`, a glob pattern. The caller holds the lock on those files."""
    for scratch in folder.glob(f".{name}.*.draft"):
        shutil.rmtree(scratch)


@contextmanager
def locked(key: str, work: str | None = None) -> Iterator[None]:
    """Keep out other processes and threads that name `key`. A killed holder lets go. `work` explains a wait."""
    path = cache_path("locks", key)
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        lock.acquire(blocking=work is None)
    except Timeout:
        note(f"{work}: waiting for another process that is doing the same.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def cache_path(kind: str, key: str) -> Path:
    """Where the cache entry `key` is, or will be."""
    return home() / "cache" / kind / key


def cached(kind: str, key: str, build: Callable[[Path], object]) -> Path:
    """The cache folder for `key`, which `build` fills once, however many processes ask at the same time."""
    folder = cache_path(kind, key)
    if not folder.exists():
        with locked(f"{kind}-{key}"):
            if not folder.exists():
                remove_drafts(folder.parent, key)
                with atomic(folder) as draft:
                    draft.mkdir()
                    build(draft)
    return folder
