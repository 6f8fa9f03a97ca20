"""Adding facts to the subgraphs of one question, to ask what the model would do if the graph had them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kgreason.data.question import Question
from kgreason.errors import InputError
from kgreason.graph.relations import relation_index
from kgreason.graph.relevance import costs, scales, similarities
from kgreason.graph.subgraphs import NodeType, Subgraphs, offsets
from kgreason.graph.table import concept_name
from kgreason.runs.settings import RetrievalSettings
from kgreason.text.sentences import SentenceEncoder
from kgreason.text.vector_cache import text_keys
from kgreason.text.words import lemma, split_words


def add_facts(
    subgraphs: Subgraphs, facts: Sequence[tuple[str, str, str]], question: Question, settings: RetrievalSettings
) -> Subgraphs:
    """Append each (head, relation, tail) to every choice's subgraph that lacks it. What is there does not change."""
    if not facts:
        return subgraphs
    used, concept = np.unique(subgraphs.concept, return_inverse=True)
    names = [subgraphs.names[row] for row in used]
    added = [
        (_row(head, names), relation_index(relation, subgraphs.relations), _row(tail, names))
        for head, relation, tail in facts
    ]
    if loop := next((names[head] for head, _, tail in added if head == tail), None):
        raise InputError(f"A fact joins two different concepts, but both ends are {loop!r}.")

    members = [rows.tolist() for rows in np.split(concept, subgraphs.node_ptr[1:-1])]
    triples = [rows.tolist() for rows in np.split(subgraphs.triples, subgraphs.triple_ptr[1:-1])]
    types = [rows.tolist() for rows in np.split(subgraphs.node_type, subgraphs.node_ptr[1:-1])]
    for choice, nodes, node_types, edges in zip(question.choices, members, types, triples, strict=True):
        for head, relation, tail in added:
            for row in (head, tail):
                if row not in nodes:
                    nodes.append(row)
                    node_types.append(_node_type(names[row], question.text, choice))
            if (triple := [nodes.index(head), relation, nodes.index(tail)]) not in edges:
                edges.append(triple)

    old_sizes = np.column_stack([np.diff(subgraphs.node_ptr), np.diff(subgraphs.triple_ptr)])
    sizes = np.array([(len(nodes), len(edges)) for nodes, edges in zip(members, triples, strict=True)])
    node_ptr, rows = offsets(sizes[:, 0]), np.concatenate(members).astype(np.int32)
    is_old = np.arange(len(rows)) < (node_ptr[:-1] + old_sizes[:, 0]).repeat(sizes[:, 0])
    cost = costs([question], names, node_ptr, rows, settings)
    # A subgraph that had no node has no scale yet.
    scale = np.where(old_sizes[:, 0], scales(subgraphs.node_ptr, cost[is_old]), scales(node_ptr, cost))
    relevance = (cost / scale.repeat(sizes[:, 0])).astype(np.float32)
    relevance[is_old] = subgraphs.relevance
    vectors = SentenceEncoder(settings.concept_encoder).embed(names)
    return replace(
        subgraphs,
        names=names,
        vectors=vectors,
        keys=text_keys(names).copy(),
        node_ptr=node_ptr,
        concept=rows,
        node_type=np.concatenate(types).astype(np.int8),
        relevance=relevance,
        similarity=similarities([question], vectors, node_ptr, rows, settings),
        triple_ptr=offsets(sizes[:, 1]),
        triples=np.concatenate(triples).astype(np.int16),
        found=(subgraphs.found + sizes - old_sizes).astype(np.int32),
    )


def find_concept(text: str, names: Sequence[str]) -> int | None:
    """The position of the name `text`, or else of one that differs only by case, spaces and underscores."""
    name = concept_name(text)
    if name in names:
        return names.index(name)
    return next((row for row, other in enumerate(names) if other.casefold() == name.casefold()), None)


def _row(text: str, names: list[str]) -> int:
    """The concept's row in `names`, which grows if it is new."""
    if not concept_name(text):
        raise InputError("A fact needs a head and a tail, but one of them is empty.")
    if (row := find_concept(text, names)) is not None:
        return row
    names.append(concept_name(text))
    return len(names) - 1


def _node_type(name: str, question: str, choice: str) -> NodeType:
    def lemmas(text: str) -> str:
        return f" {' '.join(map(lemma, split_words(text)))} "

    if lemmas(name) in lemmas(choice):
        return NodeType.ANSWER
    return NodeType.QUESTION if lemmas(name) in lemmas(question) else NodeType.OTHER
