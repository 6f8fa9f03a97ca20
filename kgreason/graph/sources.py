"""Opening a graph by its name or its file. Its store is built the first time that its content is seen."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kgreason.data.downloads import RemoteFile, data_folders, fetch, locate
from kgreason.errors import InputError
from kgreason.graph.conceptnet import is_assertions_file, read_conceptnet
from kgreason.graph.ddb import read_ddb
from kgreason.graph.starter import read_starter
from kgreason.graph.store import Facts, KnowledgeGraph, read_store, store_version, write_store
from kgreason.graph.table import read_table
from kgreason.progress import progress
from kgreason.storage import STARTER, cached, file_fingerprint, fingerprint

GRAPH_NAMES = ("starter", "conceptnet", "ddb")

CONCEPTNET = RemoteFile(
    "conceptnet/conceptnet-assertions-5.7.0.csv.gz",
    "https://s3.amazonaws.com/conceptnet/downloads/2019/edges/conceptnet-assertions-5.7.0.csv.gz",
    "accd65fe94038584295574ddc26e1500c1919c8c4532bf771811cafd0948af7e",
    497_963_447,
)
_QAGNN = "https://raw.githubusercontent.com/michiyasunaga/qagnn/53eb88998e3365b19239a77ba4038042ca0a449a/data"
DDB = tuple(
    RemoteFile(path, f"{_QAGNN}/{path}", sha256, size)
    for path, sha256, size in [
        ("ddb/ddb_names.json", "6180b3c09defd09facafe5c2e6a4fbc3ee7be87a43e52721a4d06b55b6cf2681", 689_009),
        ("ddb/ddb_relas.json", "07458eb91a0eea6b90eb151da0ccd9643f8c3ae51d8517dcce57d2acc93abd4d", 1_686_774),
    ]
)


@dataclass(frozen=True)
class _Origin:
    source: str
    name: str
    credit: str
    read: Callable[..., Facts]
    files: list[Path]

    @property
    def fingerprint(self) -> str:
        return fingerprint([file_fingerprint(file) for file in self.files])


def open_graph(source: str | Path) -> KnowledgeGraph:
    """The graph `starter`, `conceptnet` or `ddb`, or that of a file: ConceptNet's assertions, or a table of triples."""
    origin = _find(source)

    def build(folder: Path) -> None:
        facts = origin.read(*origin.files)
        with progress(f"Indexing {origin.name}"):
            write_store(facts, folder)

    content = origin.fingerprint
    folder = cached("graphs", fingerprint(store_version(), content, [file.suffix for file in origin.files]), build)
    return read_store(folder, source=origin.source, name=origin.name, credit=origin.credit, fingerprint=content)


def graph_fingerprint(source: str | Path) -> str:
    """`open_graph(source).fingerprint`, without building the store. It depends only on the files' content."""
    return _find(source).fingerprint


def files_needed(source: str | Path) -> list[RemoteFile]:
    """What `open_graph` would download."""
    if source == "conceptnet" and not _local_conceptnet():
        return [CONCEPTNET]
    return [file for file in DDB if source == "ddb" and not locate(file)]


def _local_conceptnet() -> Path | None:
    """The largest assertions file in the first data folder that has any."""
    for folder in data_folders():
        if files := sorted(folder.glob("conceptnet/conceptnet-*.csv.gz")):
            return max(files, key=lambda file: file.stat().st_size)
    return None


def _find(source: str | Path) -> _Origin:
    if source == "starter":
        credit = "Model-written triples, and WordNet 3.0 (© 2006 Princeton University)"
        files = [STARTER / "triples.csv", STARTER / "wordnet.parquet"]
        return _Origin("starter", "Starter graph", credit, read_starter, files)
    if source == "ddb":
        credit = "The Diseases Database and DrugBank, through Yasunaga et al. 2021"
        return _Origin("ddb", "DDB", credit, read_ddb, [fetch(file) for file in DDB])
    if source == "conceptnet":
        return _conceptnet("conceptnet", _local_conceptnet() or fetch(CONCEPTNET))
    path = Path(source).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"The graph {str(source)!r} is neither a file nor one of {', '.join(GRAPH_NAMES)}.")
    if is_assertions_file(path):
        return _conceptnet(str(path), path)
    return _Origin(str(path), path.name, "", read_table, [path])


def _conceptnet(source: str, path: Path) -> _Origin:
    name = "ConceptNet 5.7" if CONCEPTNET.sha256.startswith(file_fingerprint(path)) else "ConceptNet subset"
    return _Origin(source, name, "ConceptNet (Speer, Chin and Havasi 2017), CC BY-SA 4.0", read_conceptnet, [path])
