"""Seeded random subgraphs and text vectors, with the awkward cases that real retrieval gives."""

from dataclasses import replace

import numpy as np
import torch

from kgreason.graph.subgraphs import NodeType, Subgraphs, offsets
from kgreason.runs.settings import Sizes
from kgreason.text.features import Tail, Text

SIZES = Sizes(text=16, token=16, concept=12, relations=3)

# Question concepts, answer concepts, other concepts, triples.
AWKWARD = [(0, 0, 0, 0), (2, 1, 0, 0), (0, 2, 3, 6), (3, 0, 2, 6), (1, 1, 0, 4)]


def random_subgraphs(seed=0, shapes=None, sizes=SIZES):
    """One subgraph per shape. By default: three ordinary ones, dense enough to have parallel and reverse
    triples, mixed with the `AWKWARD` ones. As in retrieval, no triple repeats or joins a concept to itself."""
    rng = np.random.default_rng(seed)
    if shapes is None:
        shapes = [(3, 2, 4, 26), *AWKWARD[:3], (2, 1, 6, 16), *AWKWARD[3:], (4, 2, 3, 20)]
    counts = np.array(shapes, np.int64).reshape(-1, 4)
    nodes = counts[:, :3].sum(1)
    concepts = 2 * max(nodes.max(), 8)
    return Subgraphs(
        relations=tuple(f"relation {r}" for r in range(sizes.relations)),
        names=[f"concept {u}" for u in range(concepts)],
        vectors=rng.integers(-127, 128, (concepts, sizes.concept - 2), np.int8),
        keys=rng.integers(-(2**63), 2**63 - 1, concepts),
        node_ptr=offsets(nodes),
        concept=np.concatenate([rng.choice(concepts, n, replace=False) for n in nodes]).astype(np.int32),
        node_type=np.tile(np.arange(NodeType.CONTEXT, dtype=np.int8), len(counts)).repeat(counts[:, :3].ravel()),
        relevance=rng.normal(size=nodes.sum()).astype(np.float32),
        similarity=np.random.default_rng(seed).normal(0, 0.3, (nodes.sum(), 2)).astype(np.float16),
        triple_ptr=offsets(counts[:, 3]),
        triples=np.concatenate(
            [_triples(rng, n, t, sizes.relations) for n, t in zip(nodes, counts[:, 3], strict=True)]
        ),
        found=np.column_stack([nodes, counts[:, 3]]).astype(np.int32),
    )


def _triples(rng, nodes, count, relations):
    if not count:
        return np.empty((0, 3), np.int16)
    space = (nodes, relations, nodes - 1)
    head, relation, step = np.unravel_index(rng.choice(np.prod(space), count, replace=False), space)
    return np.column_stack([head, relation, (head + 1 + step) % nodes]).astype(np.int16)


def random_text(count, seed=0, sizes=SIZES, fused_layers=0, tokens=6):
    """With `fused_layers`, also the tail of a random BERT, on sequences of unequal length."""
    generator = torch.Generator().manual_seed(seed)
    text = Text(torch.randn(count, sizes.text, generator=generator), torch.zeros(count))
    if not fused_layers:
        return text
    states = torch.randn(count, tokens, sizes.token, generator=generator)
    present = torch.arange(tokens) < torch.randint(2, tokens + 1, (count, 1), generator=generator)
    mask = torch.where(present, 0.0, -1e4)[:, None, None].expand(-1, -1, tokens, -1)
    return replace(text, tail=Tail(states, mask, present / present.sum(1, keepdim=True), _bert(sizes, fused_layers)))


def _bert(sizes, layers):
    from transformers import BertConfig, BertModel

    shape = {"hidden_size": sizes.token, "intermediate_size": 2 * sizes.token, "num_attention_heads": 2}
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        config = BertConfig(vocab_size=2, num_hidden_layers=layers, initializer_range=sizes.token**-0.5, **shape)
        return BertModel(config).eval().requires_grad_(False).encoder.layer


def random_gates(subgraphs, seed=0, share=0.6):
    """`[T]` zeros and ones, about `share` of them ones."""
    return (torch.rand(len(subgraphs.triples), generator=torch.Generator().manual_seed(seed)) < share).float()


def delete_triples(subgraphs, gates):
    """The subgraphs without the triples whose gate is 0. Nodes stay."""
    keep = np.asarray(gates) != 0
    return replace(subgraphs, triples=subgraphs.triples[keep], triple_ptr=offsets(keep)[subgraphs.triple_ptr])


def permute_triples(subgraphs, seed=0):
    """Each subgraph's triples shuffled, and the order `[T]`: new triple i is old triple `order[i]`."""
    graph = np.repeat(np.arange(len(subgraphs)), np.diff(subgraphs.triple_ptr))
    order = np.lexsort((np.random.default_rng(seed).random(len(graph)), graph))
    return replace(subgraphs, triples=subgraphs.triples[order]), order
