"""Message passing in four differentiable operations, each the gradient of another.

Backbones project nodes and kinds of edge, never edges, and leave the per-edge work to these. On the CPU they are
fused loops; on an accelerator, gathers that are freed at once. Indices are int64 and must be in range.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function


def edge_dot(a: Tensor, b: Tensor, i: Tensor, j: Tensor) -> Tensor:
    """`out[e, h] = a[i[e], h] · b[j[e], h]`, from `[*, H, d]` twice to `[E, H]`."""
    return _EdgeDot.apply(a, b, i, j)


def edge_sum(w: Tensor, b: Tensor, i: Tensor, j: Tensor, size: int) -> Tensor:
    """`out[i[e], h] += w[e, h] * b[j[e], h]`, from `[E, H]` and `[*, H, d]` to `[size, H, d]`."""
    return _EdgeSum.apply(w, b, i, j, size)


def gather(values: Tensor, i: Tensor) -> Tensor:
    """`values[i]`, with a faster backward pass."""
    return _Gather.apply(values, i)


def segment_sum(values: Tensor, i: Tensor, size: int) -> Tensor:
    """`out[i[e]] += values[e]`."""
    return _SegmentSum.apply(values, i, size)


def segment_max(values: Tensor, i: Tensor, size: int) -> Tensor:
    """`out[s] = max(values[e] for e with i[e] == s)`. An empty segment gives -inf."""
    index = i.view(-1, *[1] * (values.dim() - 1)).expand_as(values)
    return values.new_full((size, *values.shape[1:]), -torch.inf).scatter_reduce(0, index, values, "amax")


def mean_scale(weights: Tensor, i: Tensor, size: int) -> Tensor:
    """`[E]` the factor 1 / max(1, Σ weights) of each entry's segment, which turns a gated sum into a mean."""
    totals = segment_sum(weights, i, size)
    # Unlike `clamp`, this passes no gradient at 1, where it would cancel that of a segment's only open gate.
    return gather(1 / torch.where(totals > 1, totals, 1), i)


def segment_softmax(scores: Tensor, i: Tensor, size: int, weights: Tensor) -> Tensor:
    """`z e^s / Σ z e^s` within each segment, for scores `[E, H]` and weights z `[E]`. An empty segment gives zeros."""
    z = weights[:, None]
    with torch.no_grad():
        # Only open entries set the shift: a closed one with a high score would make the others underflow.
        shift = segment_max(scores.masked_fill(z == 0, -1e4), i, size)
    # The clamp touches closed entries only, and bounds the gradient that reaches their gates.
    terms = z * (scores - gather(shift, i)).clamp(max=3).exp()
    return terms * gather(reciprocal(segment_sum(terms, i, size)), i)


def reciprocal(totals: Tensor) -> Tensor:
    """`1 / totals`, but 1 where a total is 0: an ε there would make gradients explode."""
    return 1 / totals.masked_fill(totals == 0, 1)


def _on_cpu(kernel: str, out: Tensor, *arguments: Tensor) -> Tensor:
    from kgreason.models import kernels

    getattr(kernels, kernel)(*(tensor.detach().contiguous().numpy() for tensor in arguments), out.numpy())
    return out


def _add_on_accelerator(values: Tensor, i: Tensor, size: int) -> Tensor:
    """A GPU adds to one row serially, so crowded rows, such as a common kind of edge, are split into lanes first."""
    if len(i) <= 64 * size:
        return values.new_zeros(size, *values.shape[1:]).index_add_(0, i, values)
    lanes = len(i) // (4 * size)
    lane = torch.arange(len(i), device=i.device) % lanes
    out = values.new_zeros(size * lanes, *values.shape[1:]).index_add_(0, i * lanes + lane, values)
    return out.unflatten(0, (size, lanes)).sum(1)


class _EdgeDot(Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, i: Tensor, j: Tensor) -> Tensor:
        ctx.save_for_backward(a, b, i, j)
        if a.is_cpu:
            return _on_cpu("dot", a.new_zeros(len(i), a.shape[1]), a, b, i, j)
        return a.index_select(0, i).mul_(b.index_select(0, j)).sum(-1)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        a, b, i, j = ctx.saved_tensors
        grad_a = edge_sum(grads[0], b, i, j, len(a)) if ctx.needs_input_grad[0] else None
        grad_b = edge_sum(grads[0], a, j, i, len(b)) if ctx.needs_input_grad[1] else None
        return grad_a, grad_b, None, None


class _EdgeSum(Function):
    @staticmethod
    def forward(ctx: Any, w: Tensor, b: Tensor, i: Tensor, j: Tensor, size: int) -> Tensor:
        ctx.save_for_backward(w, b, i, j)
        if b.is_cpu:
            return _on_cpu("weighted_sum", b.new_zeros(size, *b.shape[1:]), w, b, i, j)
        return _add_on_accelerator(b.index_select(0, j).mul_(w[..., None]), i, size)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        w, b, i, j = ctx.saved_tensors
        grad = grads[0].contiguous()
        grad_w = edge_dot(grad, b, i, j) if ctx.needs_input_grad[0] else None
        grad_b = edge_sum(w, grad, j, i, len(b)) if ctx.needs_input_grad[1] else None
        return grad_w, grad_b, None, None, None


class _Gather(Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, i: Tensor) -> Tensor:
        ctx.save_for_backward(i)
        ctx.size = len(values)
        return values.index_select(0, i)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return segment_sum(grads[0], ctx.saved_tensors[0], ctx.size), None


class _SegmentSum(Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, i: Tensor, size: int) -> Tensor:
        ctx.save_for_backward(i)
        if not values.is_cpu:
            return _add_on_accelerator(values, i, size)
        out = values.new_zeros(size, *values.shape[1:])
        width = values.shape[1:].numel()
        _on_cpu("add_rows", out.view(size, width), values.reshape(len(i), width), i)
        return out

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return gather(grads[0], ctx.saved_tensors[0]), None, None
