"""Raw data: found on this machine if it is there, else downloaded and checked."""

import hashlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from kgreason.errors import InputError
from kgreason.progress import progress
from kgreason.storage import atomic, home

TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class RemoteFile:
    """`path` is relative to a data folder. `size`, in bytes, is for announcing; `sha256` alone judges a download."""

    path: str
    url: str
    sha256: str
    size: int


def data_folders() -> list[Path]:
    """Where raw data is looked for, in order. Downloads go to the last, since `KGREASON_DATA` may be read-only."""
    given = os.environ.get("KGREASON_DATA")
    return [*([Path(given).expanduser()] if given else []), home() / "data"]


def locate(file: RemoteFile | str) -> Path | None:
    """The local copy of a file, or of a relative path, if there is one."""
    relative = file if isinstance(file, str) else file.path
    return next((folder / relative for folder in data_folders() if (folder / relative).is_file()), None)


def fetch(file: RemoteFile) -> Path:
    """The local copy of `file`, which is downloaded once, however many processes ask at the same time."""
    if found := locate(file):
        return found
    target = data_folders()[-1] / file.path
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_name(f"{target.name}.lock")):
            if not target.exists():
                for killed_download in target.parent.glob(f".{target.name}.*"):
                    shutil.rmtree(killed_download)
                with atomic(target) as draft:
                    _download(file, draft)
    except OSError as error:
        raise _failure(file, f"{target.parent} cannot be written: {error.strerror}") from error
    return target


def _download(file: RemoteFile, draft: Path) -> None:
    import requests

    digest = hashlib.sha256()
    try:
        with requests.get(file.url, stream=True, timeout=TIMEOUT_SECONDS) as response:
            if not response.ok:
                raise _failure(file, f"the server answered {response.status_code} {response.reason}")
            with draft.open("wb") as out, progress(f"Downloading {file.path}", file.size, "B") as advance:
                for chunk in response.iter_content(2**16):
                    digest.update(chunk)
                    advance(out.write(chunk))
    except requests.RequestException as error:
        cause = "the transfer was cut short" if draft.exists() else "the server could not be reached"
        raise _failure(file, cause) from error
    if digest.hexdigest() != file.sha256:
        raise _failure(file, "what arrived is incomplete or altered: its SHA-256 checksum is wrong")


def _failure(file: RemoteFile, cause: str) -> InputError:
    places = " or ".join(str(folder / file.path) for folder in data_folders())
    return InputError(
        f"Could not download {file.path} ({cause}). Try again, or get it from {file.url} and save it as {places}"
    )
