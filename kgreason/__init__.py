"""See, test and change the knowledge behind a QA model's answer."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kgreason.explain.model import Model


def load(
    checkpoint: str | Path, graph: str | Path | None = None, relations: Mapping[str, str | None] | None = None
) -> "Model":
    """A checkpoint, by name or folder, ready to `predict` and `explain`.

    `graph` is a name or a file. `relations` renames its relations to the checkpoint's, or drops them with None.
    """
    from kgreason.explain.model import Model
    from kgreason.runs.store import open_checkpoint

    return Model(open_checkpoint(checkpoint), graph, relations)
