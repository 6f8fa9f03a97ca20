"""HD-GNN without the recursion: the digraph between the context node and each sink is cut out and encoded alone."""

import torch
from torch.nn.functional import gelu, one_hot

from kgreason.graph.subgraphs import NodeType
from kgreason.models.backbone import Output

VARIANTS = [
    {"heads": 1, "reverse": False, "layers": 2},
    {"neighbours": 2, "gru": True, "layers": 4},
]


def forward(model, text, graphs, gates):
    edges, depth = graphs.edges, len(model.layers)
    passed, counted = edges.gates(gates), edges.gates(model.counted(gates))
    side = torch.cat([one_hot(graphs.node_type, 4), graphs.relevance[:, None]], dim=1)
    first = model.concept(graphs.x) + model.side(side)
    first = torch.cat([first[: graphs.concepts], gelu(model.context(text.vector))])
    nodes, logits = list(first), []
    attention = first.new_zeros(depth, len(edges.type), model.layers[0].heads)
    route_share = first.new_zeros(depth, len(edges.type))
    for graph, t in enumerate(text.vector):
        members = (graphs.node_graph == graph).nonzero()[:, 0]
        parts = [t]
        for start, end in model.ends:
            layers = visible_edges(graphs, graph, start, depth, counted)
            sinks = edges.target[layers[-1]].unique().tolist()
            encoded = {}
            for sink in sinks:
                digraph = edges_to(graphs, layers, [sink])
                encoded[sink], alphas = encode(model, graphs, t, first, members, digraph, passed, counted, sink)
                nodes[sink] = nodes[sink] + encoded[sink][-1][0] * encoded[sink][-1][1]
                if start == NodeType.QUESTION:
                    for layer, (taken, alpha) in enumerate(zip(digraph, alphas, strict=True)):
                        attention[layer, taken] = alpha
            ends = [sink for sink in sinks if graphs.node_type[sink] == end]
            for layer in range(1, depth):
                total, count = first.new_zeros(model.width), first.new_zeros(())
                for reach, state in (encoded[sink][layer] for sink in ends):
                    total, count = total + reach * state, count + reach
                parts.append(total / count.clamp(min=1))
            parts.append(pool(model.pool, t, [encoded[sink][-1] for sink in sinks]))
            if start == NodeType.QUESTION and ends:
                digraph = edges_to(graphs, layers, ends)
                for layer, share in enumerate(shares(graphs, members, digraph, attention.detach().mean(2))):
                    route_share[layer, digraph[layer]] = share
        logits.append(model.head(torch.cat(parts))[0])
    return Output(torch.stack(logits), torch.stack(nodes), attention, route_share)


def visible_edges(graphs, graph, start, depth, counted):
    """Per layer, the open edges that leave the previous layer's nodes."""
    edges, context = graphs.edges, graphs.concepts + graph
    layers = [((edges.source == context) & (graphs.node_type[edges.target] == start)).nonzero()[:, 0]]
    usable = (counted > 0) & (edges.target != context)
    while len(layers) < depth:
        layers.append((usable & torch.isin(edges.source, edges.target[layers[-1]])).nonzero()[:, 0])
    return layers


def edges_to(graphs, layers, sinks):
    """Of those, the ones from which a sink is reached in the last layer."""
    wanted, digraph = layers[0].new_tensor(sinks), []
    for layer in reversed(layers):
        digraph.insert(0, layer[torch.isin(graphs.edges.target[layer], wanted)])
        wanted = graphs.edges.source[digraph[0]]
    return digraph


def encode(model, graphs, t, first, members, digraph, passed, counted, sink):
    """Equations 8 and 9 on one digraph: the sink's reach and state after each layer, and each layer's attention."""
    edges, h, features = graphs.edges, first[members], first[members]
    frontier = (graphs.node_type[members] == NodeType.CONTEXT).to(h.dtype)
    reach, own, alphas = torch.zeros_like(frontier), [], []
    place = members.tolist().index(sink)
    for layer, taken in zip(model.layers, digraph, strict=True):
        u, v = torch.searchsorted(members, edges.source[taken]), torch.searchsorted(members, edges.target[taken])
        r = layer.relations[edges.type[taken]]
        weights = torch.cat([layer.source.weight, layer.relation.weight, layer.query.weight], dim=1)
        joined = torch.cat([h[u], r, t.expand(len(taken), -1)], dim=1)
        alpha = torch.sigmoid(layer.score(torch.relu(joined @ weights.T + layer.query.bias)))
        if model.neighbours:
            alpha = alpha * sampled(graphs, taken, alpha, counted, model.neighbours)
        alpha = alpha * (frontier[u] * passed[taken])[:, None]
        messages = alpha.repeat_interleave(model.width // layer.heads, dim=1) * (h[u] + r)
        total = torch.zeros_like(h).index_add(0, v, messages)
        new = gelu(layer.norm(layer.update(total) + (1 - reach)[:, None] * features))
        h = new if model.gru is None else model.gru(new, reach[:, None] * h)
        entering = torch.zeros_like(reach).index_add(0, v, frontier[u] * counted[taken] * (u != v))
        frontier = reach = reach + (1 - reach) * entering.clamp(max=1)
        own.append((reach[place], h[place]))
        alphas.append(alpha)
    return own, alphas


def sampled(graphs, taken, alpha, counted, limit):
    edges, triples = graphs.edges, len(graphs.head)
    degree = torch.zeros_like(graphs.relevance).index_add(0, edges.source[: 2 * triples], counted[: 2 * triples])
    source, keys, incoming = edges.source[taken], graphs.triple_key.tolist(), {}
    for place, (edge, target) in enumerate(zip(taken.tolist(), edges.target[taken].tolist(), strict=True)):
        if edge < 2 * triples:
            incoming.setdefault(target, []).append((keys[edge % triples], place))
    kept = torch.ones_like(alpha)
    for head in range(alpha.shape[1]):
        if head % 4 < 3:
            cost = [-alpha[:, head], graphs.relevance[source], degree[source]][head % 4].tolist()
            for rivals in incoming.values():
                for _, _, place in sorted((cost[place], key, place) for key, place in rivals)[limit:]:
                    kept[place, head] = 0
    return kept


def pool(weights, t, items):
    if not items:
        return t.new_zeros(weights.value.out_features)
    reach, states = map(torch.stack, zip(*items, strict=True))
    key, value = weights.key(states).unflatten(1, (2, -1)), weights.value(states).unflatten(1, (2, -1))
    scores = (weights.query(t).unflatten(0, (2, -1)) * key).sum(2) / key.shape[2] ** 0.5
    return ((scores + reach.log()[:, None]).softmax(0)[..., None] * value).sum(0).flatten()


def shares(graphs, members, digraph, weights):
    """The routes' total weight is linear in each edge's, so an edge's share is w ∂log(total)/∂w."""
    with torch.enable_grad():
        leaves = [weights[layer, taken].requires_grad_() for layer, taken in enumerate(digraph)]
        mass = (graphs.node_type == NodeType.CONTEXT).to(weights.dtype)
        for taken, weight in zip(digraph, leaves, strict=True):
            flow = mass[graphs.edges.source[taken]] * weight
            mass = torch.zeros_like(mass).index_add(0, graphs.edges.target[taken], flow)
        slopes = torch.autograd.grad(mass[members].sum().clamp(min=1e-30).log(), leaves)
    return [weight.detach() * slope for weight, slope in zip(leaves, slopes, strict=True)]
