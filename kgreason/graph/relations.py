"""Matching a graph's relations to those that a checkpoint was trained with."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

import numpy as np

from kgreason.errors import InputError
from kgreason.graph.store import KnowledgeGraph
from kgreason.storage import fingerprint

_SHOWN = 20


def find_relation(name: str, relations: Sequence[str]) -> int | None:
    """The position of the relation `name`, however it is spelled."""
    return next(
        (position for position, other in enumerate(relations) if relation_key(other) == relation_key(name)), None
    )


def relation_index(name: str, relations: Sequence[str], owner: str = "The graph") -> int:
    """`find_relation` for a name that has to be there."""
    position = find_relation(name, relations)
    if position is None:
        raise InputError(f"{owner} has no relation {name!r}. Its relations are {_listed(relations)}.")
    return position


def align_relations(
    graph: KnowledgeGraph, known: Sequence[str], mapping: Mapping[str, str | None] = MappingProxyType({})
) -> KnowledgeGraph:
    """A view of `graph` whose relations are exactly `known`. `mapping` renames relations, or drops them with None."""
    if graph.relations == tuple(known) and not mapping:
        return graph
    targets = [find_relation(name, known) for name in graph.relations]
    for old, new in mapping.items():
        targets[relation_index(old, graph.relations)] = (
            -1 if new is None else relation_index(new, known, "The checkpoint")
        )
    counts = zip(graph.relations, targets, graph.relation_counts, strict=True)
    if unseen := [name for name, target, count in counts if target is None and count]:
        raise InputError(
            f"{graph.name} has relations that the checkpoint never saw: {_listed(unseen)}. Give each one with "
            f"--map-relation OLD=NEW or --drop-relation NAME, or train on this graph. It knows {_listed(known)}."
        )
    # The extra entry keeps a relation that an earlier view dropped at -1.
    position_of = np.array([-1 if target is None else target for target in targets] + [-1], np.int16)
    lost, *totals = np.bincount(position_of[:-1] + 1, graph.relation_counts, len(known) + 1).astype(int).tolist()
    return replace(
        graph,
        fingerprint=fingerprint(graph.fingerprint, list(known), position_of.tolist()),
        relations=tuple(known),
        relation_counts=tuple(totals),
        dropped={**graph.dropped, "relation dropped on request": lost} if lost else graph.dropped,
        relation_of=position_of[graph.relation_of],
    )


def relation_key(name: str) -> str:
    """Spellings that differ only by case, spaces and underscores are one relation."""
    return "".join(name.replace("_", " ").split()).casefold()


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_SHOWN]) + (f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else "")
