"""One question prepared for one model, so that any setting of its gates is a single quick pass."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from kgreason.data.question import Question
from kgreason.errors import InputError
from kgreason.explain.edits import Edits, Triple
from kgreason.graph.batch import GraphBatch, collate
from kgreason.graph.edits import add_facts, find_concept
from kgreason.graph.grounding import Grounding, ground
from kgreason.graph.relations import relation_index
from kgreason.graph.subgraphs import Subgraphs, take_ragged
from kgreason.graph.table import concept_name
from kgreason.models import gating
from kgreason.models.backbone import Output
from kgreason.models.reasoner import Reading
from kgreason.training.inputs import Inputs
from kgreason.training.predictor import Predictor

Gates = NDArray[np.bool_]
Floats = NDArray[np.float64]
# Replicated subgraphs run together until they hold about this many triples.
_BATCH_TRIPLES = 40_000


@dataclass(frozen=True, eq=False)
class Scene:
    """Never changes, so threads may share one. T counts the triples of all C choices' subgraphs."""

    predictor: Predictor
    question: Question
    inputs: Inputs
    reading: Reading
    graphs: GraphBatch
    selected: Gates  # [T], the model's own gates; open for an added fact
    keep_probability: Floats | None  # [T], NaN for an added fact
    added: Gates  # [T]

    @property
    def subgraphs(self) -> Subgraphs:
        return self.inputs.subgraphs

    @property
    def hops(self) -> int:
        backbone = self.predictor.reasoner.backbone
        return backbone.hops if backbone.reads_edges else 0

    @cached_property
    def names(self) -> list[str]:
        """Of each concept node."""
        return [self.subgraphs.names[row] for row in self.subgraphs.concept.tolist()]

    @cached_property
    def triples(self) -> list[Triple]:
        graphs, names, relations = self.graphs, self.names, self.subgraphs.relations
        parts = zip(graphs.head.tolist(), graphs.relation.tolist(), graphs.tail.tolist(), strict=True)
        return [Triple(names[head], relations[relation], names[tail]) for head, relation, tail in parts]

    @cached_property
    def places(self) -> dict[Triple, list[int]]:
        """Each distinct triple's positions, one for every subgraph that holds it."""
        places: dict[Triple, list[int]] = {}
        for position, triple in enumerate(self.triples):
            places.setdefault(triple, []).append(position)
        return places

    @cached_property
    def distinct(self) -> NDArray[np.int64]:
        """`[T]` each triple's rank in `places`."""
        rank = {triple: index for index, triple in enumerate(self.places)}
        return np.array([rank[triple] for triple in self.triples], np.int64)

    @cached_property
    def choice_of(self) -> NDArray[np.int64]:
        return self.graphs.triple_graph.cpu().numpy()

    @cached_property
    def groundings(self) -> list[Grounding]:
        if not self.predictor.reasoner.backbone.reads_graph:
            return [Grounding((), (), (), ())] * len(self.subgraphs)
        return ground(self.predictor.graph, self.question)

    @cached_property
    def references(self) -> Floats:
        """`[3, C]` probabilities with the model's own gates, every gate open, and every gate closed."""
        gates = [self.selected, np.ones_like(self.selected), np.zeros_like(self.selected)]
        return self.variants(self.selected, self.logits(self.selected), gates)

    def tensor(self, values: NDArray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.graphs.x.device)

    def run(self, gates: Tensor) -> Output:
        return self.predictor.reasoner.score(self.reading.text, self.graphs, gates)

    @torch.no_grad()
    def logits(self, gates: Gates) -> Floats:
        return as_floats(self.run(self.tensor(gates)).logits)

    def slopes(self, gates: Gates) -> tuple[Floats, Floats]:
        """The logits `[C]`, and the derivative `[T]` of each triple's own subgraph's logit by its gate."""
        with torch.enable_grad():
            soft = self.tensor(gates).requires_grad_()
            logits = self.run(soft).logits
            (slopes,) = torch.autograd.grad(logits.sum() + 0 * soft.sum(), soft)
        return as_floats(logits), np.nan_to_num(as_floats(slopes))

    @torch.no_grad()
    def variants(self, gates: Gates, logits: Floats, variants: Sequence[Gates]) -> Floats:
        """`[V, C]` probabilities. Only the subgraphs that differ from `gates` run again, as one replicated batch."""
        table = np.array(variants, bool).reshape(len(variants), len(gates))
        rows, positions = np.nonzero(table != gates)
        changed = np.zeros((len(table), len(logits)), bool)
        changed[rows, self.choice_of[positions]] = True
        variant, choice = np.nonzero(changed)
        result, ptr, device = np.tile(logits, (len(table), 1)), self.subgraphs.triple_ptr, self.graphs.x.device
        group = np.cumsum(np.diff(ptr)[choice]) // _BATCH_TRIPLES
        for part in (group == number for number in np.unique(group)):
            taken, taken_ptr = take_ragged(ptr, choice[part])
            output = self.predictor.reasoner.score(
                self.reading.text.take(torch.tensor(choice[part], device=device)),
                collate(self.subgraphs.take(choice[part]), device),
                self.tensor(table[variant[part].repeat(np.diff(taken_ptr)), taken]),
            )
            result[variant[part], choice[part]] = as_floats(output.logits)
        return softmax(result)

    def setting(self, gates: Gates, triples: Sequence[Triple], value: bool) -> Gates:
        """`gates` with these triples opened or closed in every subgraph."""
        changed = gates.copy()
        changed[[position for triple in triples for position in self.places[triple]]] = value
        return changed

    def find(self, triple: Triple) -> Triple:
        """The triple as this question's subgraphs spell it."""
        if triple in self.places:
            return triple
        relations = self.subgraphs.relations
        head, tail = (self._concept(name, triple) for name in (triple.head, triple.tail))
        found = Triple(head, relations[relation_index(triple.relation, relations)], tail)
        if found not in self.places:
            near = [str(other) for other in self.places if {other.head, other.tail} == {head, tail}]
            hint = f"Between these concepts there is {', '.join(near)}." if near else "No edge joins these concepts."
            raise InputError(f"This question's subgraphs have no edge {triple}. {hint}")
        return found

    def resolve(self, edits: Edits) -> Edits:
        """`edits` with every name checked, and spelt as the graph spells it."""
        if edits.share is not None and self.keep_probability is None:
            raise InputError("This model has no selector to rank its edges. Set the share kept on an -ibks model.")
        relations = self.subgraphs.relations

        def named(names: Sequence[str]) -> tuple[str, ...]:
            return tuple(dict.fromkeys(relations[relation_index(name, relations)] for name in names))

        def found(triples: Sequence[Triple]) -> tuple[Triple, ...]:
            return tuple(dict.fromkeys(self.find(Triple(*triple)) for triple in triples))

        return replace(
            edits,
            add=found(edits.add),
            restore_relations=named(edits.restore_relations),
            drop_relations=named(edits.drop_relations),
            restore=found(edits.restore),
            drop=found(edits.drop),
        )

    def selection(self, edits: Edits) -> Gates:
        """The gates before any edit that names a triple or a relation."""
        if edits.all_open or edits.share is None or self.keep_probability is None:
            return self.selected | edits.all_open
        counts = (gating.per_graph(self.tensor(~self.added), self.graphs) * edits.share).round()
        ranking = self.tensor(np.nan_to_num(self.keep_probability, nan=-1))
        return (as_floats(gating.top(ranking, self.graphs, counts)) > 0) | self.added

    def gates(self, edits: Edits) -> Gates:
        """For resolved edits."""
        gates = self.setting(self.selection(edits), edits.add, True)
        for relations, value in ((edits.restore_relations, True), (edits.drop_relations, False)):
            gates[np.isin(self.subgraphs.triples[:, 1], list(map(self.subgraphs.relations.index, relations)))] = value
        return self.setting(self.setting(gates, edits.restore, True), edits.drop, False)

    def with_facts(self, facts: Sequence[Triple]) -> "Scene":
        """The selector does not run again, so an added fact changes no other gate."""
        old = self.subgraphs
        new = add_facts(old, facts, self.question, self.predictor.settings.retrieval)
        sizes = np.diff(new.triple_ptr)
        added = np.arange(sizes.sum()) >= (new.triple_ptr[:-1] + np.diff(old.triple_ptr)).repeat(sizes)

        def extended(values: NDArray, fill: float) -> NDArray:
            result = np.full(len(added), fill, values.dtype)
            result[~added] = values
            return result

        return replace(
            self,
            inputs=replace(self.inputs, subgraphs=new),
            graphs=collate(new, self.graphs.x.device),
            selected=extended(self.selected, True),
            keep_probability=None if self.keep_probability is None else extended(self.keep_probability, np.nan),
            added=added,
        )

    def spelling(self, name: str) -> str:
        """The name that a concept has here, or would get as part of an added fact."""
        row = find_concept(name, self.names)
        return concept_name(name) if row is None else self.names[row]

    def _concept(self, name: str, triple: Triple) -> str:
        if (row := find_concept(name, self.names)) is None:
            raise InputError(
                f"This question's subgraphs have no concept {name!r}, so they have no edge {triple}. "
                "The explanation without edits lists every edge."
            )
        return self.names[row]


@torch.no_grad()
def prepare_scene(predictor: Predictor, question: Question) -> Scene:
    reasoner, inputs = predictor.reasoner, predictor.prepare([question])
    if not reasoner.backbone.reads_edges:
        # Drawing triples that the model never reads would mislead.
        graphs = inputs.subgraphs
        bare = replace(
            graphs,
            triples=graphs.triples[:0],
            triple_ptr=0 * graphs.triple_ptr,
            found=graphs.found * np.array([1, 0], np.int32),
        )
        inputs = replace(inputs, subgraphs=bare)
    batch = inputs.batch([0], reasoner.text_weight.device)
    reading = reasoner.read(batch)
    selection = reasoner.select(reading.text, batch.graphs)
    selected, keep = as_floats(selection.gates) > 0, selection.keep_probability
    keep_probability = None if keep is None else as_floats(keep)
    return Scene(
        predictor, question, inputs, reading, batch.graphs, selected, keep_probability, np.zeros_like(selected)
    )


def as_floats(values: Tensor) -> Floats:
    return values.detach().cpu().numpy().astype(np.float64)


def softmax(logits: Floats) -> Floats:
    return torch.from_numpy(logits).softmax(-1).numpy()
