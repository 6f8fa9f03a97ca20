"""The three ways in which dictionary entries reach a model (InferEM, section 3.2)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from kgreason.text.entries import Entries
from kgreason.text.features import Text

_WIDTH = 32


def knowledge_width(kind: str, entry_width: int) -> int:
    """The width of k̂, which is appended to the text vector."""
    return 0 if kind == "none" else min(_WIDTH, entry_width)


class Injection(nn.Module):
    """With k_i an entry's projected vector and t the projected text vector:

    concat     k̂ = Σ_i k_i
    attention  k̂ = Σ_i softmax_i(t·k_i / √w) k_i
    layerwise  the mean of that over layers, with both encoders' states at each (equations 4 and 5)
    """

    def __init__(self, kind: str, text_width: int, entry_width: int) -> None:
        super().__init__()
        self.kind = kind
        width = knowledge_width(kind, entry_width)
        self.entry = nn.Linear(entry_width, width, bias=False)
        self.query = None if kind == "concat" else nn.Linear(text_width, width)

    def forward(self, text: Text, entries: Entries) -> tuple[Tensor, Tensor]:
        """k̂ `[G, w]`, zero without entries, and each entry's weight `[K]`: 1 for `concat`, else the mean attention."""
        texts = text.layers if self.kind == "layerwise" and text.layers is not None else text.vector[:, None]
        layers = min(texts.shape[1], entries.vectors.shape[1])
        vectors = entries.vectors[entries.slots][:, :, _spread(entries.vectors.shape[1], layers)]
        keys = self.entry(_standard(torch.tensor(vectors, device=texts.device).to(texts.dtype)))  # [G, slots, L, w]
        filled = torch.tensor(entries.slots > 0, device=texts.device)
        weights = filled[:, :, None].expand(-1, -1, layers).to(texts.dtype)
        if self.query is not None:
            query = self.query(_standard(texts[:, _spread(texts.shape[1], layers)]))
            scores = (query[:, None] * keys).sum(3) / keys.shape[3] ** 0.5
            weights = scores.masked_fill(~filled[:, :, None], -1e4).softmax(1) * weights
        return (weights[..., None] * keys).sum(1).mean(1), weights.mean(2)[filled]


def _spread(layers: int, wanted: int) -> list[int]:
    """Evenly spaced layers that end with the last, to pair two encoders of different depths."""
    return [(step + 1) * layers // wanted - 1 for step in range(wanted)]


def _standard(vectors: Tensor) -> Tensor:
    return layer_norm(vectors, vectors.shape[-1:])
