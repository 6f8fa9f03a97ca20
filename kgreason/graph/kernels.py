"""The compiled loops of retrieval. They work on many subgraphs at once, as ragged arrays with offsets.

Indices are cast to unsigned in the inner loops, which spares numba's check for negative ones.
"""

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
    drops = relation_of.min() < 0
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
            for e in range(np.uint64(edge_ptr[seeds[s]]), np.uint64(edge_ptr[seeds[s] + 1])):
                if drops and relation_of[edge_kind[e] >> 1] < 0:
                    continue
                node = np.uint32(neighbour[e])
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
        start, stop, room = ptr[run], ptr[run + 1], kept_ptr[run + 1] - kept_ptr[run]
        if room == 0:
            continue
        # A counting sort into as many buckets as nodes leaves almost nothing for the insertion sort to move.
        low, high = cost[start:stop].min(), cost[start:stop].max()
        scale = (stop - start - 1) / (high - low + 1e-9)
        bucket_ptr = np.zeros(stop - start + 1, np.int64)
        for n in range(start, stop):
            bucket_ptr[int((cost[n] - low) * scale) + 1] += 1
        for bucket in range(stop - start):
            bucket_ptr[bucket + 1] += bucket_ptr[bucket]
        order, filled = np.empty(stop - start, np.int64), bucket_ptr.copy()
        for n in range(start, stop):
            bucket = int((cost[n] - low) * scale)
            if bucket_ptr[bucket] < room:
                slot = filled[bucket]
                filled[bucket] += 1
                while slot > bucket_ptr[bucket]:
                    other = order[slot - 1]
                    if cost[other] < cost[n] or (cost[other] == cost[n] and nodes[other] < nodes[n]):
                        break
                    order[slot] = other
                    slot -= 1
                order[slot] = n
        for slot in range(room):
            kept[kept_ptr[run] + slot] = order[slot]
    return kept


@njit(cache=True, nogil=True)
def induce(graph: Adjacency, owned: Nodes, node_ptr: Offsets, nodes: Nodes) -> tuple[Offsets, Shorts]:
    """The triples among each subgraph's nodes, flat, with nodes counted within their subgraph.

    Only the edges that a node owns are read. A hub owns few, since a triple belongs to its end of lower degree.
    """
    edge_ptr, neighbour, edge_kind, relation_of = graph
    place = np.zeros(len(owned), np.int16)  # 1 + a node's position in the current subgraph
    last_pair = np.zeros(2 * relation_of.max() + 2, np.int64)
    ptr = np.zeros(len(node_ptr), np.int64)
    # Room for every edge that will be read. Pages that are never written cost nothing.
    triples = np.empty(3 * owned[nodes].sum(), np.int16)
    inside = np.empty(owned.max() + 1, np.int64)
    for g in range(len(node_ptr) - 1):
        first, end, size = node_ptr[g], node_ptr[g + 1], ptr[g]
        for n in range(first, end):
            place[nodes[n]] = n - first + 1
        for n in range(first, end):
            # Collecting without a branch is faster, since no processor can guess which neighbours are inside.
            start, count = np.uint64(edge_ptr[nodes[n]]), np.uint64(0)
            for e in range(start, start + np.uint64(owned[nodes[n]])):
                inside[count] = e
                count += np.uint64(place[np.uint32(neighbour[e])] != 0)
            for i in range(count):
                edge = np.uint64(inside[i])
                other, relation = place[np.uint32(neighbour[edge])] - 1, relation_of[np.uint16(edge_kind[edge] >> 1)]
                # Relations that were mapped to one name must not give the same triple twice.
                backward, pair = edge_kind[edge] & 1, n * 2**15 + other + 1
                if relation >= 0 and last_pair[np.uint64(2 * relation + backward)] != pair:
                    last_pair[np.uint64(2 * relation + backward)] = pair
                    triples[np.uint64(3 * size + 2 * backward)] = n - first
                    triples[np.uint64(3 * size + 1)] = relation
                    triples[np.uint64(3 * size + 2 - 2 * backward)] = other
                    size += 1
        for n in range(first, end):
            place[nodes[n]] = 0
        ptr[g + 1] = size
    return ptr, triples[: 3 * ptr[-1]]
