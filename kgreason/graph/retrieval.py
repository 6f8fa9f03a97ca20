"""Cutting each choice's subgraph from the graph: its concepts, the nodes that bridge them, and all triples between."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kgreason.data.question import Question
from kgreason.errors import InputError
from kgreason.graph.grounding import Grounding, ground
from kgreason.graph.relevance import costs, scales, similarities, texts_of
from kgreason.graph.store import KnowledgeGraph, map_arrays, save_arrays, store_version
from kgreason.graph.subgraphs import NodeType, Subgraphs, offsets
from kgreason.progress import progress
from kgreason.runs.settings import RetrievalSettings
from kgreason.storage import cache_path, cached, fingerprint
from kgreason.text.pretrained import identity
from kgreason.text.sentences import SentenceEncoder
from kgreason.text.vector_cache import text_keys

_CHUNK = 1024


@dataclass(frozen=True)
class Candidates:
    """Every node that some subgraphs could hold: for each, its question, answer and other nodes, in that order."""

    counts: NDArray[np.int64]  # [G, 3]
    ptr: NDArray[np.int64]  # [G + 1]
    nodes: NDArray[np.int32]


def retrieval_version() -> tuple[int, tuple[int, str]]:
    """Part of cache keys. Raise the number when grounding, relevance or retrieval give different results."""
    return 2, store_version()


def retrieve(graph: KnowledgeGraph, questions: Sequence[Question], settings: RetrievalSettings) -> Subgraphs:
    """One subgraph per choice, each depending only on its question's text and its own choice."""
    if not questions:
        raise InputError("There is no question to retrieve subgraphs for.")
    parts = []
    with progress("Retrieving subgraphs", len(questions), " questions") as advance:
        for chunk, candidates in _candidates_in_chunks(graph, questions):
            reached, rows = distinct(graph, candidates.nodes)
            cost = costs(chunk, graph.names_of(reached), candidates.ptr, rows, settings)
            parts.append(cut(graph, candidates, cost, settings))
            advance(len(chunk))
    joined = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    kept, concept = distinct(graph, joined.pop("nodes"))
    names = graph.names_of(kept)
    # A question stands in when nothing was found, to give the empty table its width.
    vectors = SentenceEncoder(settings.concept_encoder).embed(names or [questions[0].text])[: len(names)]
    node_ptr = offsets(joined.pop("node_counts"))
    return Subgraphs(
        relations=graph.relations,
        names=names,
        vectors=vectors,
        keys=text_keys(names).copy(),
        node_ptr=node_ptr,
        concept=concept,
        similarity=similarities(questions, vectors, node_ptr, concept, settings),
        triple_ptr=offsets(joined.pop("triple_counts")),
        **joined,
    )


def prepare_subgraphs(graph: KnowledgeGraph, questions: Sequence[Question], settings: RetrievalSettings) -> Subgraphs:
    """`retrieve` through the disk cache. The arrays are memory-mapped."""

    def build(folder: Path) -> None:
        subgraphs = retrieve(graph, questions, settings)
        arrays = {f.name: getattr(subgraphs, f.name) for f in fields(subgraphs) if f.name not in ("relations", "names")}
        save_arrays(arrays, folder)
        (folder / "names.json").write_text(json.dumps(subgraphs.names))

    folder = cached("subgraphs", _key(graph, questions, settings), build)
    return Subgraphs(graph.relations, json.loads((folder / "names.json").read_text()), **map_arrays(folder))


def needs_encoder(graph: KnowledgeGraph, questions: Sequence[Question], settings: RetrievalSettings) -> bool:
    """Whether `prepare_subgraphs` would have to load a language model."""
    if cache_path("subgraphs", _key(graph, questions, settings)).exists():
        return False
    missing: Callable[[Sequence[str]], list[int]] = SentenceEncoder(settings.concept_encoder).cache.missing
    if settings.relevance_lm or missing(texts_of(questions)):
        return True
    reached = (distinct(graph, candidates.nodes)[0] for _, candidates in _candidates_in_chunks(graph, questions))
    return any(missing(graph.names_of(nodes)) for nodes in reached)


def find_candidates(graph: KnowledgeGraph, groundings: Sequence[Grounding]) -> Candidates:
    """The grounded concepts, and every node adjacent to two of them."""
    from kgreason.graph.kernels import reach

    grounded = np.array([(len(g.question), len(g.answer)) for g in groundings], np.int64)
    seeds = np.array([mention.node for g in groundings for mention in g.question + g.answer], np.int32)
    ptr, nodes = reach(_adjacency(graph), offsets(grounded.sum(1)), seeds)
    return Candidates(np.column_stack([grounded, np.diff(ptr) - grounded.sum(1)]), ptr, nodes)


def distinct(graph: KnowledgeGraph, nodes: NDArray[np.int32]) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """What `np.unique` returns with the inverse, without sorting."""
    rows = np.zeros(graph.node_count, np.int32)
    rows[nodes] = 1
    present = np.flatnonzero(rows)
    rows[present] = np.arange(len(present))
    return present, rows[nodes]


def cut(
    graph: KnowledgeGraph, candidates: Candidates, cost: NDArray[np.float64], settings: RetrievalSettings
) -> dict[str, NDArray[Any]]:
    """Apply both caps. Gives `nodes`, `node_counts`, `triple_counts` and the other fields of `Subgraphs`."""
    from kgreason.graph.kernels import induce, shortlist

    counts, room = candidates.counts.copy(), np.full(len(candidates.counts), settings.max_nodes - 1)
    for kind in (NodeType.ANSWER, NodeType.QUESTION, NodeType.OTHER):
        counts[:, kind] = np.minimum(counts[:, kind], room)
        room -= counts[:, kind]
    kept = shortlist(offsets(candidates.counts), offsets(counts), candidates.nodes, cost)
    node_counts, nodes, cost = counts.sum(1), candidates.nodes[kept], cost[kept]
    node_ptr = offsets(node_counts)
    node_type = np.tile(np.arange(3, dtype=np.int8), len(counts)).repeat(counts.ravel())

    triple_ptr, flat = induce(_adjacency(graph), graph.owned, node_ptr, nodes)
    triples, triple_counts = flat.reshape(-1, 3), np.diff(triple_ptr)
    if (triple_counts > settings.max_triples).any():
        keep = np.ones(len(triples), bool)
        for g in np.flatnonzero(triple_counts > settings.max_triples):
            found = triples[triple_ptr[g] : triple_ptr[g + 1]]
            ends = found[:, ::2]
            direct = node_type[node_ptr[g] + ends].sum(1) == NodeType.QUESTION + NodeType.ANSWER
            # Nodes are in order of importance, so a triple is as important as its later end.
            keep[triple_ptr[g] + np.lexsort((*found.T, ends.min(1), ends.max(1), ~direct))[settings.max_triples :]] = (
                False
            )
        triples = triples.compress(keep, axis=0)
    return {
        "nodes": nodes,
        "node_counts": node_counts,
        "node_type": node_type,
        "relevance": (cost / scales(node_ptr, cost).repeat(node_counts)).astype(np.float32),
        "triples": triples,
        "triple_counts": np.minimum(triple_counts, settings.max_triples),
        "found": np.column_stack([np.diff(candidates.ptr), triple_counts]).astype(np.int32),
    }


def _candidates_in_chunks(
    graph: KnowledgeGraph, questions: Sequence[Question]
) -> Iterator[tuple[Sequence[Question], Candidates]]:
    for start in range(0, len(questions), _CHUNK):
        chunk = questions[start : start + _CHUNK]
        yield chunk, find_candidates(graph, [grounding for question in chunk for grounding in ground(graph, question)])


def _key(graph: KnowledgeGraph, questions: Sequence[Question], settings: RetrievalSettings) -> str:
    models = [identity(name) for name in (settings.concept_encoder, settings.relevance_lm) if name]
    texts = [(question.text, question.choices) for question in questions]
    return fingerprint(*retrieval_version(), graph.fingerprint, settings.model_dump(), models, texts)


def _adjacency(graph: KnowledgeGraph) -> tuple[Any, Any, Any, Any]:
    return graph.edge_ptr, graph.neighbour, graph.edge_kind, graph.relation_of
