"""Running a model on a prepared question, and writing down what it did."""

from collections.abc import Iterable
from dataclasses import asdict

import numpy as np
import torch
from numpy.typing import NDArray

from kgreason.explain.attention import by_direction, pack, reduce_attention
from kgreason.explain.chains import find_evidence
from kgreason.explain.edits import Edits
from kgreason.explain.explanation import FORMAT, Choice, Edge, Entry, Explanation, Node, Span
from kgreason.explain.flags import flags
from kgreason.explain.scene import Floats, Gates, Scene, as_floats, softmax
from kgreason.graph.grounding import Mention
from kgreason.graph.provenance import provenance
from kgreason.runs.summary import Origin

_NODE_TYPES = ("question", "answer", "other")


@torch.no_grad()
def build_explanation(scene: Scene, edits: Edits, origin: Origin, unedited: Floats) -> Explanation:
    """Without effects. `scene` has the added facts already, and `unedited` holds the probabilities before any edit."""
    edits, subgraphs, backbone = scene.resolve(edits), scene.subgraphs, scene.predictor.reasoner.backbone
    selected, gates = scene.selection(edits), scene.gates(edits)
    output = scene.run(scene.tensor(gates))
    probabilities, evidence = softmax(as_floats(output.logits)), find_evidence(scene, gates, output)
    layered = backbone.layered and output.route_share is not None
    detail = None if output.attention is None else by_direction(output.attention.float().cpu().numpy(), len(gates))
    edges = _edges(scene, selected, gates, None if detail is None else reduce_attention(detail, layered))
    node_fields = zip(scene.names, subgraphs.node_type.tolist(), _rounded(subgraphs.relevance, 0), strict=True)
    nodes = [Node(name, _NODE_TYPES[kind], relevance) for name, kind, relevance in node_fields]  # type: ignore[arg-type]
    truncated, found = scene.inputs.truncated, provenance(subgraphs)
    flagged = flags(subgraphs, selected, scene.hops, backbone.reads_graph, truncated)
    choices = []
    for index, (text, grounding) in enumerate(zip(scene.question.choices, scene.groundings, strict=True)):
        part = slice(*subgraphs.triple_ptr[index : index + 2])
        own_flags = tuple(name for name, values in flagged.items() if values[index])
        reasons = [reason for reason in found.reasons(index) if scene.hops or reason != "no triples"]
        choices.append(
            Choice(
                text=text,
                probability=float(probabilities[index]),
                probability_unedited=float(unedited[index]),
                probability_all_open=float(scene.references[1, index]),
                probability_no_edges=float(scene.references[2, index]),
                kept=int((gates & ~scene.added)[part].sum()),
                retrieved=int((~scene.added)[part].sum()),
                spans=_spans(grounding.answer),
                unmatched=grounding.unmatched_answer,
                flags=own_flags,
                reasons=tuple(reasons) if backbone.reads_graph else (),
                chains=evidence.chains[index],
                no_chain=None if evidence.chains[index] else _no_chain(scene.hops, own_flags, reasons, bool(edits)),
                nodes=tuple(nodes[slice(*subgraphs.node_ptr[index : index + 2])]),
                edges=tuple(edges[part]),
                hops=evidence.hops[index],
                entries=_entries(scene, index),
                attention_detail=None if detail is None else pack(detail[:, :, part]),
            )
        )
    return Explanation(
        format=FORMAT,
        origin=origin,
        id=scene.question.id,
        question=scene.question.text,
        answer=None,
        prediction=int(probabilities.argmax()),
        spans=_spans(mention for grounding in scene.groundings for mention in grounding.question),
        unmatched=scene.groundings[0].unmatched_question,
        text_truncated=bool(truncated[0]),
        edits=edits,
        attention_note=backbone.attention_note,
        attention_layers=0 if detail is None else detail.shape[0],
        attention_heads=0 if detail is None else detail.shape[3],
        layered=layered,
        max_hops=scene.hops,
        chain_rule=evidence.rule,
        choices=tuple(choices),
    )


def _edges(scene: Scene, selection: Gates, gates: Gates, attention: NDArray[np.float32] | None) -> list[Edge]:
    columns = zip(
        scene.triples,
        _rounded(scene.keep_probability, len(gates)),
        gates.tolist(),
        _rounded(attention, len(gates)),
        selection.tolist(),
        scene.added.tolist(),
        strict=True,
    )
    return [
        Edge(head, relation, tail, None if added else keep, kept, weight, None, None if added else selected)
        for (head, relation, tail), keep, kept, weight, selected, added in columns
    ]


def _rounded(values: NDArray | None, count: int) -> list:
    """Digits past float32's precision would only lengthen the JSON."""
    return [None] * count if values is None else values.astype(np.float64).round(7).tolist()


def _spans(mentions: Iterable[Mention]) -> tuple[Span, ...]:
    return tuple(Span(*span) for span in sorted({(*span, m.name) for m in mentions for span in m.spans}))


def _entries(scene: Scene, choice: int) -> tuple[Entry, ...]:
    entries, attention = scene.inputs.entries, scene.reading.entry_attention
    if entries is None or attention is None:
        return ()
    summed = scene.predictor.settings.dictionary.injection == "concat"
    pairs = zip(entries.row(choice), attention[slice(*entries.ptr[choice : choice + 2])].tolist(), strict=True)
    return tuple(Entry(**asdict(entry), attention=None if summed else weight) for entry, weight in pairs)


def _no_chain(hops: int, flagged: tuple[str, ...], reasons: list[str], edited: bool) -> str:
    if not hops:
        return "No chain: this model reads no edges."
    if "answer_not_grounded" in flagged:
        return "No chain: no word of this choice matched a concept."
    if "no question concept" in reasons:
        return "No chain: the question has no concept apart from this choice's."
    if "no_path_retrieved" in flagged:
        return f"No chain: no path of at most {hops} edges was retrieved from the question to this choice."
    if edited:
        return "No chain: with these edits, no path from the question to this choice is left."
    if "path_cut_by_selection" in flagged:
        return "No chain: selection cut every path from the question to this choice."
    return "No chain: a path is kept, but none of the model's routes takes it."
