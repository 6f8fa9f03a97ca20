"""The two searches, against enumerating everything on small random graphs."""

from collections import Counter
from itertools import groupby, pairwise

import networkx as nx
import numpy as np
import pytest

from kgreason.explain.paths import Digraph, strongest_paths
from kgreason.explain.routes import Routes

TYPES = np.array([0, 0, 1, 1, 2, 2, 2], np.int8)
HOPS = 3


def random_graph(rng):
    head, tail = np.array([rng.choice(len(TYPES), 2, replace=False) for _ in range(11)]).T
    weight = rng.uniform(0.05, 1, 22) * np.tile(rng.random(11) < 0.8, 2)
    return Digraph(TYPES, np.concatenate([head, tail]), np.concatenate([tail, head])), weight


@pytest.mark.parametrize("seed", range(20))
def test_the_strongest_paths_are_found(seed):
    rng = np.random.default_rng(seed)
    (graph, weight), start = random_graph(rng), rng.random(len(TYPES))
    plain = nx.DiGraph()
    plain.add_nodes_from(range(len(TYPES)))
    for w, u, v in sorted(zip(weight, graph.source, graph.target, strict=True)):
        if w > 0 and TYPES[u] != 1:
            plain.add_edge(u, v, weight=w)
    scores = {
        tuple(path): start[source] * np.prod([plain[u][v]["weight"] for u, v in pairwise(path)])
        for source in (0, 1)
        for path in nx.all_simple_paths(plain, source, [2, 3], cutoff=HOPS)
    }
    found = strongest_paths(graph, start, weight, HOPS, 4)
    assert [path.nodes for path in found] == sorted(scores, key=scores.get, reverse=True)[:4]
    assert [-path.cost for path in found] == pytest.approx([scores[path.nodes] for path in found])


@pytest.mark.parametrize("seed", range(20))
def test_folding_sums_the_routes_that_differ_only_in_where_they_wait(seed):
    rng = np.random.default_rng(seed)
    graph, weight = random_graph(rng)
    routes = [((node,), (), rng.random()) for node in (0, 1)]
    for _ in range(HOPS):
        step, wait = weight * rng.random(22), rng.random(len(TYPES))
        moves = [[(None, u, wait[u])] for u in range(len(TYPES))]
        for s in np.flatnonzero(step):
            moves[graph.source[s]].append((s, graph.target[s], step[s]))
        routes = [((*ns, v), (*ss, s), w * more) for ns, ss, w in routes for s, v, more in moves[ns[-1]]]
    routes = [route for route in routes if TYPES[route[0][-1]] == 1]
    total = sum(w for *_, w in routes)
    entering, stepping, waiting = (np.zeros((HOPS + 1, size)) for size in (len(TYPES), 22, len(TYPES)))
    by_hop, by_path = Counter(), Counter()
    for nodes, steps, w in routes:
        entering[0, nodes[0]] += w / total
        for layer, (node, s) in enumerate(zip(nodes, steps, strict=False), 1):
            (waiting if s is None else stepping)[layer, node if s is None else s] += w / total
        real = tuple(s for s in steps if s is not None)
        by_hop.update({(hop, s % 11, s < 11): w / total for hop, s in enumerate(real, 1)})
        if len(set(nodes)) == len(list(groupby(nodes))):
            by_path[tuple(dict.fromkeys(nodes)), real] += w / total

    folded = Routes(graph, entering, stepping, waiting)
    shares = {(h.hop, h.edge, h.forward): h.share for h in folded.hops(np.ones_like(stepping), HOPS) if h.share}
    assert shares == pytest.approx(dict(by_hop), rel=1e-4)
    best = {}
    for (nodes, steps), share in by_path.most_common():
        best.setdefault(nodes, (steps, pytest.approx(share)))
    assert [(path.steps, -path.cost) for path in folded.best(HOPS, 3)] == list(best.values())[:3]
