"""The compiled loops of retrieval. They work on many subgraphs at once, as ragged arrays with offsets."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

Offsets = NDArray[np.int64]
Nodes = NDArray[np.int32]
Shorts = NDArray[np.int16]
Adjacency = tuple[Offsets, Nodes, Shorts, Shorts]
"""A graph's `edge_ptr`, `neighbour`, `edge_kind` and `relation_of`."""


@njit(cache=True, nogil=True)
def reach(graph: Adjacency, seed_ptr: Offsets, seeds: Nodes) -> tuple[Offsets, Nodes]:
    """Each subgraph's seeds, then every other node that is adjacent to two of them."""
    edge_ptr, neighbour, edge_kind, relation_of = graph
    # For each node, the last seed that touched it. Seeds are numbered across subgraphs, so this is never cleared.
    touched = np.zeros(len(edge_ptr) - 1, np.int32)
    ptr = np.zeros(len(seed_ptr), np.int64)
    nodes = np.empty(len(touched), np.int32)
    for g in range(len(seed_ptr) - 1):
        first, end, size = seed_ptr[g], seed_ptr[g + 1], ptr[g]
        if size + len(touched) > len(nodes):
            nodes = np.concatenate((nodes, nodes))
        # Marks: 2s + 1 for "seen once, by seed s", and `taken`, which is above them all, for "in the result".
        taken = 2 * end
        for s in range(first, end):
            touched[seeds[s]] = taken
            nodes[size] = seeds[s]
            size += 1
        for s in range(first, end):
            for e in range(edge_ptr[seeds[s]], edge_ptr[seeds[s] + 1]):
                node = neighbour[e]
                if relation_of[edge_kind[e] >> 1] < 0:
                    continue
                if touched[node] <= 2 * first:
                    touched[node] = 2 * s + 1
                elif touched[node] < 2 * s + 1:
                    touched[node] = taken
                    nodes[size] = node
                    size += 1
        ptr[g + 1] = size
    return ptr, nodes[: ptr[-1]]


@njit(cache=True, nogil=True)
def dots(ptr: Offsets, rows: Nodes, table: NDArray[np.int8], queries: NDArray[np.int16]) -> NDArray[np.int32]:
    """Each subgraph's `rows` of `table` times its query. Integers make the sum independent of its order."""
    result = np.empty(len(rows), np.int32)
    for g in range(len(ptr) - 1):
        query = queries[g]
        for n in range(ptr[g], ptr[g + 1]):
            vector, total = table[rows[n]], np.int32(0)
            for f in range(len(query)):
                total = np.int32(total + np.int32(vector[f]) * np.int32(query[f]))
            result[n] = total
    return result


@njit(cache=True, nogil=True)
def shortlist(ptr: Offsets, kept_ptr: Offsets, nodes: Nodes, cost: NDArray[np.float64]) -> NDArray[np.int64]:
    """Fill each run of `kept_ptr` with positions from the same run of `ptr`: lowest cost first, then lowest node."""
    kept = np.empty(kept_ptr[-1], np.int64)
    for run in range(len(ptr) - 1):
        first, end = kept_ptr[run], kept_ptr[run + 1]
        for n in range(ptr[run], ptr[run + 1]):
            # Insertion into a short list, which most candidates fail to enter at the first comparison.
            slot = min(first + n - ptr[run], end)
            while slot > first:
                other = kept[slot - 1]
                if cost[other] < cost[n] or (cost[other] == cost[n] and nodes[other] < nodes[n]):
                    break
                if slot < end:
                    kept[slot] = other
                slot -= 1
            if slot < end:
                kept[slot] = n
    return kept


@njit(cache=True, nogil=True)
def induce(graph: Adjacency, node_ptr: Offsets, nodes: Nodes) -> tuple[Offsets, Shorts]:
    """The triples among each subgraph's nodes, flat, with nodes counted within their subgraph."""
    edge_ptr, neighbour, edge_kind, relation_of = graph
    place = np.zeros(len(edge_ptr) - 1, np.int16)  # 1 + a node's position in the current subgraph
    last_pair = np.zeros(relation_of.max() + 1, np.int64)
    ptr = np.zeros(len(node_ptr), np.int64)
    triples = np.empty(3 * 1024, np.int16)
    size = 0
    for g in range(len(node_ptr) - 1):
        members = nodes[node_ptr[g] : node_ptr[g + 1]]
        for n in range(len(members)):
            place[members[n]] = n + 1
        for n in range(len(members)):
            start, stop = edge_ptr[members[n]], edge_ptr[members[n] + 1]
            while 3 * (size + stop - start) > len(triples):
                triples = np.concatenate((triples, triples))
            for e in range(start, stop):
                tail = place[neighbour[e]]
                if tail and not edge_kind[e] & 1:
                    relation = relation_of[edge_kind[e] >> 1]
                    # Relations that were mapped to one name must not give the same triple twice.
                    pair = (node_ptr[g] + n) * 2**15 + tail
                    if relation >= 0 and last_pair[relation] != pair:
                        last_pair[relation] = pair
                        triples[3 * size], triples[3 * size + 1], triples[3 * size + 2] = n, relation, tail - 1
                        size += 1
        for node in members:
            place[node] = 0
        ptr[g + 1] = size
    return ptr, triples[: 3 * size]
