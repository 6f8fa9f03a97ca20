"""Accuracy on CommonsenseQA dev with ConceptNet, and with the starter's WordNet triples added to it.

python scripts/denser_graph.py ASSERTIONS.csv.gz CHECKPOINT...
"""

import gzip
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from pyarrow import parquet

from kgreason.data.questions import load_questions
from kgreason.graph.conceptnet import RELATIONS
from kgreason.runs.tables import Table, percent
from kgreason.storage import STARTER
from kgreason.training.evaluation import evaluate
from kgreason.training.predictor import load_predictor


def wordnet_assertions() -> str:
    table = parquet.read_table(STARTER / "wordnet.parquet").to_pydict()
    uris = [f"/c/en/{name.replace(' ', '_')}" for name in table["name"]]
    return "".join(
        f"/a/[]\t/r/{RELATIONS[relation]}\t{head}\t{uris[tail]}\t{{}}\n"
        for head, relations, tails in zip(uris, table["relations"], table["tails"], strict=True)
        for relation, tail in zip(relations, tails, strict=True)
    )


def main(assertions: str, *checkpoints: str) -> None:
    questions, rows = load_questions("csqa:dev"), []
    with TemporaryDirectory() as folder:
        denser = Path(folder) / "with-wordnet.csv.gz"
        denser.write_bytes(Path(assertions).read_bytes() + gzip.compress(wordnet_assertions().encode(), mtime=0))
        for name in checkpoints:
            predictors = [load_predictor(name, graph) for graph in (assertions, denser)]
            rows.append([name, *(percent(evaluate(one, questions).accuracy) for one in predictors)])
    columns = ["Checkpoint", *(f"{one.graph.triple_count:,} triples" for one in predictors)]
    print(Table("CommonsenseQA dev", columns, rows).markdown())


if __name__ == "__main__":
    main(*sys.argv[1:])
