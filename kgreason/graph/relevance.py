"""How relevant a concept is to a question with one of its choices. A cost is lower for more relevant concepts."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kgreason.data.question import Question
from kgreason.graph.subgraphs import SIMILARITIES
from kgreason.runs.settings import RetrievalSettings
from kgreason.text.sentences import SentenceEncoder, unit

_QUERY_SCALE = 2**13
_TYPICAL_COSINE, _COSINE_SPREAD = np.array([0.25, 0.4]), np.array([0.14, 0.2])


def costs(
    questions: Sequence[Question],
    names: Sequence[str],
    ptr: NDArray[np.int64],
    rows: NDArray[np.int32],
    settings: RetrievalSettings,
) -> NDArray[np.float64]:
    """The cost of each of `rows` of `names`, which `ptr` divides among the questions' choices."""
    if settings.relevance_lm:
        from kgreason.graph.lm_relevance import lm_costs

        return lm_costs(settings.relevance_lm, questions, names, ptr, rows)
    texts = texts_of(questions)
    vectors = SentenceEncoder(settings.concept_encoder).embed([*texts, *names])
    return cosine_costs(questions, vectors[: len(texts)], vectors[len(texts) :], ptr, rows)


def texts_of(questions: Sequence[Question]) -> list[str]:
    """The texts that the cosine needs vectors for: the questions, then all their choices."""
    return [question.text for question in questions] + [choice for q in questions for choice in q.choices]


def cosine_costs(
    questions: Sequence[Question],
    texts: NDArray[np.int8],
    concepts: NDArray[np.int8],
    ptr: NDArray[np.int64],
    rows: NDArray[np.int32],
) -> NDArray[np.float64]:
    """Minus the cosine between each concept and the sum of its question's and choice's directions."""
    asked, choices = _directions(questions, texts)
    return -_cosines(unit(asked + choices), concepts, ptr, rows)


def similarities(
    questions: Sequence[Question],
    concepts: NDArray[np.int8],
    ptr: NDArray[np.int64],
    rows: NDArray[np.int32],
    settings: RetrievalSettings,
) -> NDArray[np.float16]:
    """`[N, 2]` each node's cosine with its question and with its choice, about centred and of unit spread.

    They tell the concept that a question is about from its incidental words, and a whole choice from its parts.
    """
    if not settings.similarity:
        return np.zeros((len(rows), SIMILARITIES), np.float16)
    texts = SentenceEncoder(settings.concept_encoder).embed(texts_of(questions))
    cosines = np.column_stack([_cosines(queries, concepts, ptr, rows) for queries in _directions(questions, texts)])
    return ((cosines - _TYPICAL_COSINE) / _COSINE_SPREAD).astype(np.float16)


def _directions(questions: Sequence[Question], texts: NDArray[np.int8]) -> tuple[NDArray[np.float32], ...]:
    """`[G, F]` unit vectors of each subgraph's question, and of its choice."""
    asked, choices = np.split(unit(texts), [len(questions)])
    return asked.repeat([len(question.choices) for question in questions], axis=0), choices


def _cosines(
    queries: NDArray[np.float32], concepts: NDArray[np.int8], ptr: NDArray[np.int64], rows: NDArray[np.int32]
) -> NDArray[np.float64]:
    from kgreason.graph.kernels import dots

    lengths = np.sqrt(np.einsum("uf,uf->u", concepts, concepts, dtype=np.int32)) * _QUERY_SCALE
    return dots(ptr, rows, concepts, np.rint(queries * _QUERY_SCALE).astype(np.int16)) / lengths[rows]


def scales(ptr: NDArray[np.int64], cost: NDArray[np.float64]) -> NDArray[np.float64]:
    """What turns each subgraph's costs into QA-GNN's ρ: their mean magnitude, with the context node's 0 counted."""
    sizes = np.diff(ptr)
    return np.bincount(np.arange(len(sizes)).repeat(sizes), np.abs(cost), len(sizes)) / (sizes + 1) + 1e-5
