"""Index arithmetic on items that belong to groups, for all subgraphs at once."""

import torch
from torch import Tensor

from kgreason.graph.batch import GraphBatch
from kgreason.graph.subgraphs import NodeType


def join(left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    """Every (i, j) with `left[i] == right[j]`, in ascending order. `right` must be sorted."""
    first = torch.searchsorted(right, left)
    counts = torch.searchsorted(right, left, right=True) - first
    i = torch.repeat_interleave(counts)
    return i, torch.arange(len(i), device=i.device) + (first + counts - counts.cumsum(0))[i]


def nodes_of(graphs: GraphBatch, node_type: NodeType) -> Tensor:
    return (graphs.node_type == node_type).nonzero()[:, 0]


def within_cap(group: Tensor, is_open: Tensor, cap: int) -> Tensor:
    """A mask of each group's first `cap` open items.

    It also holds up to `cap` closed items that would be among them if opened, so that their gates get a gradient.
    """
    group, order = group.sort(stable=True)
    first, is_open = torch.searchsorted(group, group), is_open[order]
    opened = is_open.cumsum(0) - is_open.long()
    opened = opened - opened[first]
    closed = torch.arange(len(group), device=group.device) - first - opened
    return torch.empty_like(is_open).index_put_((order,), (opened < cap) & (is_open | (closed < cap)))
