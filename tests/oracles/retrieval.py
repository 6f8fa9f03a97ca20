"""Retrieval for one choice, written plainly on networkx."""

from itertools import combinations

import networkx as nx
import numpy as np


def to_networkx(triples):
    """The directed graph with relations as keys, and its plain undirected twin."""
    directed = nx.MultiDiGraph((head, tail, relation, {}) for head, relation, tail in triples if head != tail)
    return directed, nx.Graph(directed.edges())


def stored_triples(graph):
    """Every triple of a store, by name."""
    names = graph.names_of(np.arange(graph.node_count))
    heads = np.arange(graph.node_count).repeat(np.diff(graph.edge_ptr))
    edges = zip(heads.tolist(), graph.edge_kind.tolist(), graph.neighbour.tolist(), strict=True)
    kept = ((head, graph.relation_of[kind // 2], tail) for head, kind, tail in edges if kind % 2 == 0)
    return {(names[head], graph.relations[relation], names[tail]) for head, relation, tail in kept if relation >= 0}


def cosine_cost(vector_of, question, choice):
    """The function from a concept's name to its cost."""

    def direction(text):
        return vector_of[text] / np.linalg.norm(vector_of[text])

    query = direction(question) + direction(choice)
    query /= np.linalg.norm(query)
    return lambda name: -float(direction(name) @ query)


def subgraph(directed, undirected, asked, answer, cost_of, max_nodes):
    """Nodes in order, their ρ, the set of triples, and the number of nodes before the cap."""
    seeds = {*asked, *answer}
    others = set()
    for a, b in combinations([seed for seed in seeds if seed in undirected], 2):
        others |= set(undirected[a]) & set(undirected[b])
    others -= seeds
    cost = {name: cost_of(name) for name in seeds | others}

    def best(names, room):
        return sorted(names, key=lambda name: (cost[name], name))[:room]

    kept_answer = best(answer, max_nodes - 1)
    kept_asked = best(asked, max_nodes - 1 - len(kept_answer))
    nodes = kept_asked + kept_answer + best(others, max_nodes - 1 - len(kept_answer) - len(kept_asked))
    scale = sum(abs(cost[name]) for name in nodes) / (len(nodes) + 1) + 1e-5
    triples = {(head, relation, tail) for head, tail, relation in directed.subgraph(nodes).edges(keys=True)}
    return nodes, [cost[name] / scale for name in nodes], triples, len(cost)
