"""The large model's whole prediction, against its encoder alone reading one sequence per choice, as the papers do."""

from benchmarks.processes import empty_caches
from benchmarks.timing import Row, median_seconds
from kgreason.data.questions import load_questions
from kgreason.graph.retrieval import prepare_subgraphs
from kgreason.text.cached import CachedEncoder
from kgreason.training.evaluation import predict
from kgreason.training.predictor import load_predictor

CHECKPOINT = "csqa-large/qagnn-ibks"
QUESTIONS = 100


def run() -> list[Row]:
    *questions, warm_up = load_questions("csqa:dev").questions[: QUESTIONS + 1]
    with empty_caches():
        predictor = load_predictor(CHECKPOINT)
        prepare_subgraphs(predictor.graph, questions, predictor.settings.retrieval)
        unpacked = predictor.settings.encoder.model_copy(update={"packed": False})
        alone = CachedEncoder(unpacked, predictor.adapters.get("text"))
        # Loading is not timed. Each side then runs once, since a second run would find its text vectors cached.
        list(predict(predictor, [warm_up]))
        alone.encode([warm_up])
        whole = median_seconds(lambda: list(predict(predictor, questions)), repeats=1, warm_up=0)
        reference = median_seconds(lambda: alone.encode(questions), repeats=1, warm_up=0)
    return [
        Row(
            f"predict with {CHECKPOINT}, {QUESTIONS} CommonsenseQA questions",
            whole,
            "its encoder alone, one sequence per choice",
            reference,
            "2x",
            f"{predictor.graph.name}; subgraphs cached, text vectors not",
        )
    ]
