"""The words that the dashboard explains on hover or focus."""

import re

from markupsafe import Markup

from components.markup import Content, join, tag

TERMS = {
    "selection": "A small network (IBKS, information-bottleneck knowledge selection) decides which retrieved facts "
    "the model may read. The rest are filtered.",
    "edge": "One fact of the knowledge graph: two concepts and the relation between them, such as (dog, IsA, pet).",
    "subgraph": "The facts retrieved for one choice: those near the concepts of the question and of that choice.",
    "gate": "Each edge has a switch, its gate. An edge whose gate is closed is invisible to the model.",
    "checkpoint": "A trained model, named recipe/model. A name that ends in -ibks has selection.",
    "edge-save ratio": "Edges that are kept, over edges that were retrieved, in all choices' subgraphs.",
    "keep probability": "How strongly the selector wants an edge, from 0 to 1. It says what is read, not what matters.",
    "attention": "The weight that the graph network gives an edge when it passes messages. It is not comparable "
    "between different backbones.",
    "effect": "How many percentage points a choice's probability moves when this one edge is dropped, or restored if "
    "it is not kept. It is measured by running the model again.",
    "chain": "A path of kept edges from a concept of the question to a concept of a choice.",
    "margin": "The highest probability minus the second highest. A small margin is a close call.",
    "interval": "The 95% confidence interval. A difference whose interval includes 0 may be noise.",
    "prior": "A rule that needs no learning: keep the direct links between question and answer concepts, then fill "
    "up at random.",
    "seed": "The random start of a training run. Two seeds differ by chance alone, so they show the level of noise.",
    "encoder": "The language model that reads the question and its choices.",
    "hop": "One step along an edge.",
}


def term(name: str, shown: Content = None) -> Markup:
    return explained(shown or name, TERMS[name])


def glossed(sentence: str) -> Markup:
    """A sentence of kgreason's own, with its terms explained."""
    pieces = re.split(r"\b(gate|prior|subgraph|keep probability)(?=s?\b)", sentence)
    return join(term(piece) if place % 2 else piece for place, piece in enumerate(pieces))


def explained(shown: Content, meaning: str) -> Markup:
    return tag("span.term", shown, tabindex=0, data_tip=meaning, aria_description=meaning)
