import pytest
import torch
from torch.testing import assert_close

from kgreason.data.question import Question
from kgreason.graph.batch import collate
from kgreason.runs.settings import EncoderSettings, Sizes
from kgreason.text.encoder import Encoder
from tests.contract import build
from tests.graphs import random_subgraphs

SIZES = Sizes(text=384, token=384, concept=12, relations=3)
QUESTION = Question("1", "Where would you keep a spoon?", ("drawer", "at the bottom of a lake"))


@torch.no_grad()
def vector_at_the_head(settings, fusion, gate=1.0):
    model = build("greaselm", {"fusion": fusion}, SIZES)
    encoder = Encoder(settings, fused_layers=model.fused_layers).eval().cpu()
    graphs, seen = collate(random_subgraphs(shapes=[(3, 2, 4, 26)] * 2)), []
    model.pool.register_forward_pre_hook(lambda _, arguments: seen.append(arguments[0]))
    model(encoder(encoder.packer.tokenize([QUESTION])), graphs, torch.full((52,), gate))
    return seen[0]


@pytest.mark.parametrize("pooling", ["first", "choice"])
def test_without_fusion_the_text_is_the_plain_encoders(pooling):
    settings = EncoderSettings(packed=False, pooling=pooling)
    plain = Encoder(settings).eval().cpu()
    expected = plain(plain.packer.tokenize([QUESTION])).vector
    assert_close(vector_at_the_head(settings, fusion=False), expected)


@pytest.mark.parametrize("pooling", ["first", "choice"])
def test_with_fusion_the_triples_change_the_text(pooling):
    settings = EncoderSettings(packed=False, pooling=pooling)
    opened, closed = (vector_at_the_head(settings, fusion=True, gate=gate) for gate in (1.0, 0.0))
    assert (opened - closed).abs().max() > 1e-4
