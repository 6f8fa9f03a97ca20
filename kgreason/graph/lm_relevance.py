"""QA-GNN's original relevance score: how well a masked language model reads the question with a concept appended."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import cross_entropy

from kgreason.data.question import Question
from kgreason.devices import default_device
from kgreason.progress import progress
from kgreason.text.pretrained import identity, load_pretrained

_BATCH_TOKENS = 2048


def lm_costs(
    model_name: str,
    questions: Sequence[Question],
    names: Sequence[str],
    ptr: NDArray[np.int64],
    rows: NDArray[np.int32],
) -> NDArray[np.float64]:
    """ℓ_v − ℓ₀ for each of `rows`, where ℓ is the summed loss of reconstructing a text with nothing masked."""
    tokenizer, model = _load(model_name, identity(model_name))
    statements = [f"{question.text} {choice}." for question in questions for choice in question.choices]
    costs = np.empty(len(rows))
    with progress(f"Scoring concepts with {model_name}", len(rows), " concepts") as advance:
        for statement, start, end in zip(statements, ptr[:-1], ptr[1:], strict=True):
            texts = [statement, *(f"{statement} {names[row]}." for row in rows[start:end])]
            losses = _losses(model, tokenizer([text.lower() for text in texts], truncation=True)["input_ids"])
            costs[start:end] = losses[1:] - losses[0]
            advance(int(end - start))
    return costs


@torch.no_grad()
def _losses(model: Any, tokens: list[list[int]]) -> NDArray[np.float64]:
    lengths, losses = np.array([len(ids) for ids in tokens]), np.empty(len(tokens))
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        for batch in np.array_split(rows, -(-len(rows) * length // _BATCH_TOKENS)):
            ids = torch.tensor([tokens[row] for row in batch], device=model.device)
            per_token = cross_entropy(model(input_ids=ids).logits.flatten(0, 1), ids.flatten(), reduction="none")
            losses[batch] = per_token.view_as(ids).sum(1).cpu().numpy()
    return losses


@lru_cache(1)
def _load(name: str, content: str) -> tuple[Any, Any]:
    tokenizer, model = load_pretrained(name, masked_lm=True)
    # The concept comes last, so a long question loses its beginning. RoBERTa reserves two positions.
    tokenizer.truncation_side = "left"
    tokenizer.model_max_length = min(tokenizer.model_max_length, model.config.max_position_embeddings - 2)
    return tokenizer, model.to(default_device())
