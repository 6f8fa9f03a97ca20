"""A person's changes to the knowledge behind one question."""

import base64
import csv
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from pydantic import TypeAdapter

from kgreason.errors import InputError
from kgreason.limits import check_limit

MAX_ADDED = 100
_MAX_TEXT_BYTES = 2**20


class Triple(NamedTuple):
    head: str
    relation: str
    tail: str

    def __str__(self) -> str:
        return f"({self.head}, {self.relation}, {self.tail})"


@dataclass(frozen=True)
class Edits:
    """Applied in the order of the fields, so that a triple overrides its relation. False when there are none.

    Every method returns a new object; undo is a list of earlier ones.
    """

    share: float | None = None
    """Keep this share of each subgraph's triples, those with the highest keep probability."""
    all_open: bool = False
    add: tuple[Triple, ...] = ()
    restore_relations: tuple[str, ...] = ()
    drop_relations: tuple[str, ...] = ()
    restore: tuple[Triple, ...] = ()
    drop: tuple[Triple, ...] = ()

    def __post_init__(self) -> None:
        if self.share is not None and not 0 <= self.share <= 1:
            raise InputError(f"The share of edges kept must be between 0 and 1, not {self.share}.")
        check_limit("The edit", len(self.add), MAX_ADDED, "added facts", "Put them in a graph file instead.")

    def __bool__(self) -> bool:
        return self != NO_EDITS

    def dropping(self, *triples: Sequence[str]) -> "Edits":
        named = _triples(triples)
        return replace(self, drop=_joined(self.drop, named), restore=_without(self.restore, named))

    def restoring(self, *triples: Sequence[str]) -> "Edits":
        named = _triples(triples)
        return replace(self, restore=_joined(self.restore, named), drop=_without(self.drop, named))

    def toggling(self, triple: Sequence[str], kept: bool) -> "Edits":
        """What a click does to an edge that is now `kept` or not. A second click takes the first one back."""
        if Triple(*triple) in (self.restore if kept else self.drop):
            named = _triples([triple])
            return replace(self, drop=_without(self.drop, named), restore=_without(self.restore, named))
        return self.dropping(triple) if kept else self.restoring(triple)

    def adding(self, *facts: Sequence[str]) -> "Edits":
        named = _triples(facts)
        return replace(self, add=_joined(self.add, named), drop=_without(self.drop, named))

    def dropping_relations(self, *relations: str) -> "Edits":
        return replace(
            self,
            drop_relations=_joined(self.drop_relations, relations),
            restore_relations=_without(self.restore_relations, relations),
            restore=tuple(triple for triple in self.restore if triple.relation not in relations),
        )

    def restoring_relations(self, *relations: str) -> "Edits":
        return replace(
            self,
            restore_relations=_joined(self.restore_relations, relations),
            drop_relations=_without(self.drop_relations, relations),
            drop=tuple(triple for triple in self.drop if triple.relation not in relations),
        )

    def describe(self) -> list[str]:
        """One plain line per edit."""
        return [
            *([] if self.share is None else [f"Kept {self.share:.0%} of the edges"]),
            *["Opened every gate"] * self.all_open,
            *(f"Added {triple}" for triple in self.add),
            *(f"Restored every {relation} edge" for relation in self.restore_relations),
            *(f"Dropped every {relation} edge" for relation in self.drop_relations),
            *(f"Restored {triple}" for triple in self.restore),
            *(f"Dropped {triple}" for triple in self.drop),
        ]

    def to_text(self) -> str:
        """Letters, digits, `-` and `_` only, for an address. Empty without edits."""
        packed = zlib.compress(_JSON.dump_json(self, exclude_defaults=True))
        return base64.urlsafe_b64encode(packed).decode().rstrip("=") if self else ""

    @staticmethod
    def from_text(text: str) -> "Edits":
        if not text:
            return NO_EDITS
        try:
            packed = base64.urlsafe_b64decode(text + "==")
            return _JSON.validate_json(zlib.decompressobj().decompress(packed, _MAX_TEXT_BYTES))
        except (ValueError, zlib.error):
            raise InputError("The edits in this address are damaged or cut short. Copy the whole address.") from None


NO_EDITS = Edits()
_JSON = TypeAdapter(Edits)


def parse_triple(text: str) -> Triple:
    """From `head,relation,tail`. A name that holds a comma goes in double quotes."""
    parts = [part.strip() for part in next(csv.reader([" ".join(text.split())], skipinitialspace=True))]
    if len(parts) != 3 or not all(parts):
        raise InputError(f"{text!r} is not a triple. Write HEAD,RELATION,TAIL, and quote a name that holds a comma.")
    return Triple(*parts)


def _triples(items: Iterable[Sequence[str]]) -> list[Triple]:
    listed = [parse_triple(item) if isinstance(item, str) else item for item in items]
    for item in listed:
        if len(item) != 3 or not all(isinstance(part, str) for part in item):
            raise InputError(f"{item!r} is not a triple. Give a list of (head, relation, tail), each as text.")
    return [Triple(*item) for item in listed]


def _joined(old: tuple, new: Sequence) -> tuple:
    return tuple(dict.fromkeys([*old, *new]))


def _without(old: tuple, gone: Sequence) -> tuple:
    return tuple(item for item in old if item not in gone)
