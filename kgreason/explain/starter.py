"""The results that ship with the starter, so that the dashboard's first screen needs no model."""

import gzip
from pathlib import Path

from kgreason.data.questions import load_questions
from kgreason.explain.comparison import opening_question
from kgreason.explain.model import Model
from kgreason.runs.store import RECORD, SHIPPED, Checkpoint, read_record
from kgreason.storage import atomic


def export_starter_results(folder: Path, checkpoints: Path = SHIPPED / "starter") -> list[Path]:
    """Write every starter checkpoint's dev summary, and both explanations of each pair's opening question.

    Older results in `folder` are removed.
    """
    questions = load_questions("starter:dev")
    models = {
        path.parent.name: Model(Checkpoint(f"starter/{path.parent.name}", path.parent, read_record(path.parent)))
        for path in sorted(checkpoints.glob(f"*/{RECORD}"))
    }
    summaries = {name: model.summary(questions) for name, model in models.items()}
    files = [model.results.summary(questions).path for model in models.values()]
    for name in (name for name in models if name.endswith("-ibks")):
        plain = name.removesuffix("-ibks")
        question = questions.questions[opening_question(summaries.get(plain), summaries[name]).row]
        for model in filter(None, (models.get(plain), models[name])):
            model.explain(question)
            files.append(model.results.explanation(question).path)
    contents = {folder / file.name: file.read_bytes() for file in files}
    for target, content in contents.items():
        with atomic(target) as draft:
            # The cache compresses for speed, and what ships for size.
            draft.write_bytes(gzip.compress(gzip.decompress(content), mtime=0) if target.suffix == ".gz" else content)
    for old in {*folder.glob("summary-*.parquet"), *folder.glob("explanation-*.json.gz")} - contents.keys():
        old.unlink()
    return list(contents)
