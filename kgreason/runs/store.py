"""Checkpoints on disk: finding, reading and safely replacing them."""

import json
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from kgreason.errors import InputError
from kgreason.runs.checkpoint import FORMAT, Record
from kgreason.runs.schema import describe
from kgreason.runs.weights import Weights, read_weights, weights_path
from kgreason.storage import INSTALLED, ROOT, atomic, file_fingerprint, fingerprint, home, locked, remove_drafts

SHIPPED = ROOT / "checkpoints"
RECORD = "checkpoint.json"
_NAME = re.compile(r"[^./\\~][^/\\]*/[^./\\][^/\\]*/?")
_WEIGHTS = "[0-9a-f]" * 16 + ".safetensors"


def local_root() -> Path:
    """Where training writes. A checkpoint here takes the place of a shipped one of the same name."""
    return (home() / "checkpoints" if INSTALLED else SHIPPED) / "local"


@dataclass(frozen=True)
class Checkpoint:
    name: str
    """What `open_checkpoint` takes to open it again."""
    folder: Path
    record: Record

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever the checkpoint's results could."""
        record = self.record
        return fingerprint(record.weights, record.adapters, record.settings.model_dump(), record.graph.relations)

    @property
    def is_local(self) -> bool:
        return self.folder.is_relative_to(local_root())

    @property
    def replaces_shipped(self) -> bool:
        return self.is_local and (SHIPPED / self.folder.relative_to(local_root()) / RECORD).exists()

    def weights(self) -> Weights:
        if self.record.weights is None:
            recipe = self.record.name.partition("/")[0]
            raise InputError(f"{self.name} holds metrics only. Get its weights with `kgreason train {recipe}`.")
        return read_weights(weights_path(self.folder, self.record.weights))

    def adapters(self) -> dict[str, Weights]:
        return {role: self._adapter(content_hash) for role, content_hash in self.record.adapters.items()}

    def _adapter(self, content_hash: str) -> Weights:
        roots = [self.folder.parent.parent, *self.folder.parents, local_root(), SHIPPED]
        paths = [weights_path(root / "adapters", content_hash) for root in roots]
        return read_weights(next(filter(Path.exists, paths), paths[0]))


def open_checkpoint(source: str | Path) -> Checkpoint:
    """By name, such as `csqa-small/qagnn-ibks`, or by folder. `./csqa-small/qagnn-ibks` is always the folder."""
    named = [local_root() / source, SHIPPED / source] if _NAME.fullmatch(str(source)) else []
    given = Path(source).expanduser().resolve()
    # A Path has lost its "./", so it means the folder wherever there is one.
    if isinstance(source, Path) and (given / RECORD).is_file():
        return Checkpoint(str(given), given, read_record(given))
    for folder in (*named, given):
        if (folder / RECORD).is_file():
            return Checkpoint(str(source), folder.absolute(), read_record(folder))
    recipe = str(source).partition("/")[0]
    names = checkpoint_names()
    near = [name for name in names if name.startswith(f"{recipe}/")] or sorted({f"{n.split('/')[0]}/…" for n in names})
    raise InputError(
        f"There is no checkpoint {str(source)!r}. Give a folder with a {RECORD}, or one of {', '.join(near)}."
    )


def checkpoint_names() -> list[str]:
    paths = [path for root in (SHIPPED, local_root()) for path in root.glob(f"*/*/{RECORD}")]
    return sorted({f"{path.parent.parent.name}/{path.parent.name}" for path in paths})


def read_record(folder: Path) -> Record:
    path = folder / RECORD
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT:
            raise InputError(
                f"{path} has format {stored['format']}, and this kgreason reads up to {FORMAT}. Upgrade it."
            )
        return Record.model_validate(stored)
    except ValidationError as error:
        raise InputError(f"{path} is damaged. {describe(error)} Restore it, or train the checkpoint again.") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. Restore it, or train the checkpoint again.") from None


def save_checkpoint(root: Path, record: Record, weights: Weights, adapters: Mapping[str, Weights]) -> Path | None:
    """Write `root/<name>`, and return where the run that it replaces is now kept.

    Weights are named by content and the record is replaced last, so a reader or a crash finds the old checkpoint
    or the new one, whole.
    """
    folder = root / record.name
    # One lock for the root, because its checkpoints share the adapters folder.
    with locked(f"checkpoints-{fingerprint(str(root.resolve()))}"):
        remove_drafts(root / "adapters", "*")
        _tidy(folder)
        kept = _keep(folder, root / "replaced" / record.name) if (folder / RECORD).exists() else None
        try:
            if record.weights is not None:
                weights.save(folder)
                for adapter in adapters.values():
                    adapter.save(root / "adapters")
            with atomic(folder / RECORD) as draft:
                draft.write_text(record.model_dump_json(indent=1) + "\n", encoding="utf-8")
        finally:
            _tidy(folder)
    return kept


def _keep(folder: Path, replaced: Path) -> Path:
    kept = replaced / file_fingerprint(folder / RECORD)
    remove_drafts(replaced, "*")
    if not kept.exists():
        with atomic(kept) as draft:
            shutil.copytree(folder, draft, copy_function=shutil.copyfile)
    return kept


def _tidy(folder: Path) -> None:
    """Remove drafts, and weights that the record does not name. Without a readable record, all weights stay."""
    remove_drafts(folder, "*")
    with suppress(InputError, FileNotFoundError):
        current = read_record(folder).weights
        for path in folder.glob(_WEIGHTS):
            if path.stem != current:
                path.unlink()
