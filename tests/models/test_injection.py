import numpy as np
import pytest
import torch

from kgreason.models.injection import Injection, knowledge_width
from kgreason.text.entries import Entries
from kgreason.text.features import Text

SLOTS = np.array([[1, 2, 3], [0, 0, 0], [3, 0, 0], [4, 1, 0]])


def inputs(entry_layers, text_layers):
    torch.manual_seed(0)
    layers = torch.randn(len(SLOTS), text_layers, 12)
    vectors = np.random.default_rng(0).integers(-127, 128, (5, entry_layers, 40), np.int8)
    return Text(layers[:, -1], torch.zeros(len(SLOTS)), layers), Entries([], vectors, SLOTS)


def standard(vectors):
    return (vectors - vectors.mean(-1, keepdim=True)) / vectors.std(-1, correction=0, keepdim=True)


@pytest.mark.parametrize(
    ("kind", "entry_layers", "text_layers", "pairs"),
    [
        ("concat", 1, 3, [(0, 2)]),
        ("attention", 1, 3, [(0, 2)]),
        ("layerwise", 2, 2, [(0, 0), (1, 1)]),
        ("layerwise", 2, 4, [(0, 1), (1, 3)]),
        ("layerwise", 6, 2, [(2, 0), (5, 1)]),
    ],
)
def test_each_injection_follows_its_equation(kind, entry_layers, text_layers, pairs):
    text, entries = inputs(entry_layers, text_layers)
    injection = Injection(kind, 12, 40)
    knowledge, attention = injection(text, entries)
    assert knowledge.shape == (len(SLOTS), knowledge_width(kind, 40))
    for row, slots in enumerate(SLOTS):
        totals, weights = [], []
        for entry_layer, text_layer in pairs:
            keys = injection.entry(standard(torch.tensor(entries.vectors[:, entry_layer]).float())[slots[slots > 0]])
            weight = torch.ones(len(keys))
            if kind != "concat":
                weight = (keys @ injection.query(standard(text.layers[row, text_layer])) / 32**0.5).softmax(0)
            totals.append(weight @ keys)
            weights.append(weight)
        torch.testing.assert_close(knowledge[row], sum(totals) / len(pairs))
        torch.testing.assert_close(attention[entries.ptr[row] : entries.ptr[row + 1]], sum(weights) / len(pairs))


@pytest.mark.parametrize("kind", ["concat", "attention", "layerwise"])
def test_a_batch_without_entries_gives_zero(kind):
    text, entries = inputs(2, 2)
    knowledge, attention = Injection(kind, 12, 40)(text, Entries([], entries.vectors, SLOTS[:, :0]))
    assert torch.equal(knowledge, torch.zeros(len(SLOTS), 32))
    assert attention.shape == (0,)
