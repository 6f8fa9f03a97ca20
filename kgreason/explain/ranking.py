"""Which edges to draw first: the chains, then their surroundings, filtered edges included."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from kgreason.explain.edits import Triple
from kgreason.explain.explanation import Chain, Edge, Explanation

Place = tuple[int, str]
"""A column, and a concept in it."""

_COLUMNS = {"question": 0, "other": 1, "answer": 2}
# Nodes that are picked one by one for how well they join the picture. The rest follow by their strongest edge.
_PICKED = 24
# How many more nodes are shown before an edge within a column, or one more parallel edge, is.
_WITHIN_COLUMN_DELAY, _PARALLEL_DELAY = 12, 8


class Link(NamedTuple):
    """A triple between two places. The layered view has a triple once for each hop and direction."""

    head: Place
    tail: Place
    triple: Triple


class Sighting(NamedTuple):
    """A link in one choice's subgraph."""

    choice: int
    row: int
    edge: Edge
    attention: float | None
    share: float | None


class View:
    """The union of some choices' subgraphs, in one or more explanations of one question."""

    def __init__(self, explanations: Sequence[Explanation], choices: Sequence[int], layered: bool) -> None:
        self.choices, self.layered = choices, layered
        nodes = [node for e in explanations for index in choices for node in e.choices[index].nodes]
        # A concept can be one choice's answer and another's bridge.
        self.types = {n.name: kind for kind in ("other", "question", "answer") for n in nodes if n.type == kind}
        self.last_column = max(1, *(e.max_hops for e in explanations)) if layered else _COLUMNS["answer"]

    def links(self, explanation: Explanation) -> dict[Link, list[Sighting]]:
        found: dict[Link, list[Sighting]] = defaultdict(list)
        place = {name: (_COLUMNS[kind], name) for name, kind in self.types.items()}
        for index in self.choices:
            edges = explanation.choices[index].edges
            if self.layered:
                for hop in explanation.choices[index].hops:
                    link = self._step(hop.hop, edges[hop.edge].triple, hop.forward)
                    found[link].append(Sighting(index, hop.edge, edges[hop.edge], hop.attention, hop.share))
            else:
                for row, edge in enumerate(edges):
                    link = Link(place[edge.head], place[edge.tail], edge.triple)
                    found[link].append(Sighting(index, row, edge, edge.attention, None))
        return dict(found)

    def chain_links(self, chain: Chain) -> list[Link]:
        if self.layered:
            steps = enumerate(zip(chain.triples, chain.concepts, strict=False), 1)
            return [self._step(hop, triple, triple.head == start) for hop, (triple, start) in steps]
        return [Link(self.place(triple.head), self.place(triple.tail), triple) for triple in chain.triples]

    def place(self, name: str) -> Place:
        column = _COLUMNS[self.types[name]]
        return (self.last_column if column == _COLUMNS["answer"] else column, name)

    def chains(self, explanations: Sequence[Explanation], count: int) -> list[Link]:
        """The links of every choice's best chain, then of the second best, and so on. The last panel leads."""
        lists = [e.choices[index].chains for e in reversed(explanations) for index in self.choices]
        chains = [chain for rank in range(count) for chains in lists for chain in chains[rank : rank + 1]]
        return list(dict.fromkeys(link for chain in chains for link in self.chain_links(chain)))

    @staticmethod
    def _step(hop: int, triple: Triple, forward: bool) -> Link:
        return Link((hop - forward, triple.head), (hop - (not forward), triple.tail), triple)


def rank_links(
    view: View, explanations: Sequence[Explanation], links: Sequence[dict[Link, list[Sighting]]]
) -> list[Link]:
    """All links. Effects play no part, so that the picture stands still when they arrive."""
    score: dict[Link, float] = defaultdict(float)
    closed: set[Link] = set()
    for own in links:
        seen = [sighting for sightings in own.values() for sighting in sightings]
        if not seen:
            continue
        numbers = [(s.edge.keep_probability or 0, s.share or s.attention or 0, s.edge.kept) for s in seen]
        best = np.maximum.reduceat(np.array(numbers), np.cumsum([0, *map(len, own.values())])[:-1])
        closed.update(compress(own, best[:, 2] == 0))
        # Ranks, since attention and keep probability have no common scale.
        ranks = best.argsort(0, stable=True).argsort(0) * (best > 0) @ [1, 2, 0] / (3 * len(own) * len(links))
        for link, rank in zip(own, ranks.tolist(), strict=True):
            score[link] += rank

    chains = [link for link in view.chains(explanations, 2) if link in score]
    order = _node_order(view, chains, score, closed)
    rest, parallel = list[tuple[int, int, Link]](), Counter(frozenset(link[:2]) for link in chains)
    for link in sorted((link for link in score if link not in chains), key=score.__getitem__, reverse=True):
        delay = _PARALLEL_DELAY * parallel[pair := frozenset(link[:2])]
        delay += _WITHIN_COLUMN_DELAY * (link.head[0] == link.tail[0])
        parallel[pair] += 1
        rest.append((max(order[link.head], order[link.tail]) + delay, len(rest), link))
    return chains + [link for *_, link in sorted(rest)]


def _node_order(view: View, chains: list[Link], score: dict[Link, float], closed: set[Link]) -> dict[Place, int]:
    """Grow from the chains. A node with links to both sides wins, and every other turn favours closed links."""
    around: dict[Place, list[tuple[Place, Link]]] = defaultdict(list)
    for link in score:
        around[link.head].append((link.tail, link))
        around[link.tail].append((link.head, link))
    strongest = {place: max(score[link] for _, link in around[place]) for place in around}
    waiting = sorted(around, key=lambda place: (-strongest[place], place))
    # For each turn's kind and each node, its best link to a placed node on its left and on its right.
    pull = [{place: [0.0, 0.0] for place in waiting} for _ in range(2)]
    order: dict[Place, int] = {}

    def add(place: Place) -> None:
        order[place] = len(order)
        waiting.remove(place)
        for other, link in around[place]:
            if other[0] != place[0]:
                for turn in range(2):
                    sides, side = pull[turn][other], other[0] < place[0]
                    sides[side] = max(sides[side], 2 + score[link] + turn * (link in closed))

    for place in dict.fromkeys(place for link in chains for place in link[:2]):
        add(place)
    while waiting and len(order) < _PICKED:
        own = pull[len(order) % 2]
        add(place := max(waiting, key=lambda place: sum(own[place])))
        # A bridge that leads nowhere says nothing, so its missing sides come with it.
        for side in (0, 1) if view.types[place[1]] == "other" else ():
            beyond = [(score[link], other) for other, link in around[place] if other[0] == place[0] - 1 + 2 * side]
            if beyond and not own[place][side]:
                add(max(beyond)[1])
    return order | {place: len(order) + rank for rank, place in enumerate(waiting)}
