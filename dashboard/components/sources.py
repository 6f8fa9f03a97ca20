"""The question sets and graphs that can be picked. An address names them by key, never by a path."""

import hashlib
import json
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from pathlib import Path

from components.catalog import Catalog
from kgreason.data.downloads import RemoteFile, locate
from kgreason.data.question import QuestionSet
from kgreason.data.questions import NAMED_SETS, Layout, files_needed, load_questions
from kgreason.graph.sources import GRAPH_NAMES, open_graph
from kgreason.limits import MAX_UPLOAD_BYTES, check_limit
from kgreason.runs.store import Checkpoint
from kgreason.storage import atomic, home

_GRAPH_TITLES = {"starter": "Starter graph", "conceptnet": "ConceptNet", "ddb": "DDB (medical)"}
_ABOUT = ".about.json"


@dataclass(frozen=True)
class QuestionSource:
    key: str
    title: str
    load: Callable[[], QuestionSet]
    graph: str | None = None
    credit: str = ""
    version: str = ""

    def missing_files(self) -> list[RemoteFile]:
        return [file for file in files_needed(self.key) if not locate(file)]


@dataclass(frozen=True)
class GraphSource:
    title: str
    source: str


def question_sources(catalog: Catalog) -> dict[str, QuestionSource]:
    sources = [
        QuestionSource(key, f"{known.title}, {split}", partial(_load, key), known.graph, known.credit)
        for name, known in NAMED_SETS.items()
        for split in sorted(known.splits, key=("dev", "test", "train").index)
        for key in [f"{name}:{split}"]
    ]
    for key, (path, about) in uploads("questions").items():
        sources.append(QuestionSource(key, f"{path.name} (uploaded)", partial(_load, path, Layout(**about))))
    for checkpoint in catalog.runnable.values():
        key, graph = own_data(checkpoint)
        if key.startswith("own:"):
            dev = checkpoint.record.metrics["dev"]
            load = partial(_own_dev, checkpoint)
            sources.append(QuestionSource(key, f"{dev.name}, of {key[4:]}", load, graph, version=dev.fingerprint))
    return {source.key: source for source in sources}


def graph_sources(catalog: Catalog) -> dict[str, GraphSource]:
    sources = {name: GraphSource(_GRAPH_TITLES[name], name) for name in GRAPH_NAMES}
    sources |= {key: GraphSource(f"{path.name} (uploaded)", str(path)) for key, (path, _) in uploads("graph").items()}
    for checkpoint in catalog.runnable.values():
        graph, key = checkpoint.record.graph, own_data(checkpoint)[1]
        sources.setdefault(key, GraphSource(f"{graph.name}, of {key[4:]}", graph.source))
    return sources


def own_data(checkpoint: Checkpoint) -> tuple[str, str]:
    """The keys of the dev questions and the graph that a checkpoint was trained with."""
    own, record = f"own:{checkpoint.name.partition('/')[0]}", checkpoint.record
    dev, graph = record.settings.data.dev or "", record.graph.source
    return dev if dev.partition(":")[0] in NAMED_SETS else own, graph if graph in GRAPH_NAMES else own


def uploads(kind: str) -> dict[str, tuple[Path, dict]]:
    """The file and the layout of each upload, by key."""
    found = {}
    for record in sorted((home() / "uploads" / kind).glob(f"*/{_ABOUT}")):
        name, layout = json.loads(record.read_bytes())
        found[f"upload:{record.parent.name}"] = record.with_name(name), layout
    return found


def save_upload(kind: str, name: str, content: bytes, layout: Layout) -> str:
    """Keep a file of `questions` or a `graph`, if it can be read, and return its key."""
    check_limit(name, len(content), MAX_UPLOAD_BYTES, "bytes", "Give it to the command line instead.")
    # Windows allows none of these in a file's name.
    name = name.translate(dict.fromkeys(map(ord, '/\\:*?"<>|\0'), "_")).lstrip(".")[-120:] or "upload"
    about = json.dumps([name, asdict(layout)]).encode()
    folder = home() / "uploads" / kind / hashlib.sha256(about + content).hexdigest()[:12]
    if not folder.exists():
        with atomic(folder) as draft:
            draft.mkdir()
            (draft / name).write_bytes(content)
            if kind == "graph":
                open_graph(draft / name)
            else:
                load_questions(draft / name, layout)
            (draft / _ABOUT).write_bytes(about)
    return f"upload:{folder.name}"


def remove_upload(kind: str, key: str) -> None:
    if found := uploads(kind).get(key):
        shutil.rmtree(found[0].parent)


_load = lru_cache(4)(load_questions)


def _own_dev(checkpoint: Checkpoint) -> QuestionSet:
    from kgreason.training.splits import load_splits

    return load_splits(checkpoint.record.settings.data).dev
