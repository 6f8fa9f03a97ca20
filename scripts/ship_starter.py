"""Write the vectors and first results that let the starter run offline.

Run it whenever the starter's checkpoints, questions, graph or retrieval change:

    python train.py --out checkpoints && python scripts/ship_starter.py
"""

import os
import shutil
from tempfile import TemporaryDirectory

from kgreason.data.questions import load_questions
from kgreason.explain.starter import export_starter_results
from kgreason.runs.store import SHIPPED
from kgreason.storage import STARTER
from kgreason.text import vector_cache
from kgreason.text.sentences import SentenceEncoder
from kgreason.training.predictor import load_predictor


def main() -> None:
    for stale in (vector_cache.SHIPPED, STARTER / "results"):
        shutil.rmtree(stale, ignore_errors=True)
    questions = [question for split in ("train", "dev") for question in load_questions(f"starter:{split}").questions]
    # An empty cache ends up holding exactly what the starter needs.
    with TemporaryDirectory() as home:
        os.environ["KGREASON_HOME"] = home
        caches = []
        for folder in sorted((SHIPPED / "starter").iterdir()):
            predictor = load_predictor(folder)
            predictor.prepare(questions)
            caches += [predictor.text.cache, SentenceEncoder(predictor.settings.retrieval.concept_encoder).cache]
            if predictor.dictionary:
                caches.append(predictor.dictionary.cache)
        export_starter_results(STARTER / "results")
        for cache in {cache.namespace: cache for cache in caches}.values():
            cache.export(vector_cache.SHIPPED)


if __name__ == "__main__":
    main()
