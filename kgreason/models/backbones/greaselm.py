"""GreaseLM (Zhang et al. 2022): the text encoder's last layers alternate with QA-GNN's, and the two exchange state."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from kgreason.graph.batch import GraphBatch
from kgreason.models.backbone import Output
from kgreason.models.backbones.qagnn import QAGNN
from kgreason.runs.schema import Dropout
from kgreason.runs.settings import Sizes
from kgreason.text.features import Text


class GreaseLM(QAGNN, name="greaselm"):
    def __init__(
        self,
        sizes: Sizes,
        *,
        width: PositiveInt = 64,
        fused_layers: PositiveInt = 2,
        heads: PositiveInt = 4,
        read_answers: bool = True,
        fusion: bool = True,
        exchange_width: PositiveInt = 128,
        residual: bool = True,
        dropout: Dropout = 0.2,
    ) -> None:
        """With `residual` an exchange adds to the two states. The paper replaces them, which needs a tuned encoder."""
        super().__init__(
            sizes, width=width, layers=fused_layers, heads=heads, read_answers=read_answers, dropout=dropout
        )
        # The context node starts at zero, and hears the text through the exchange.
        del self.context
        self.fused_layers, self.residual = fused_layers, residual
        self.exchange = None
        if fusion:
            both = sizes.token + width
            self.exchange = nn.Sequential(
                nn.Linear(both, exchange_width), nn.GELU(), nn.Dropout(dropout), nn.Linear(exchange_width, both)
            )

    def forward(self, text: Text, graphs: GraphBatch, gates: Tensor) -> Output:
        assert text.tail is not None, "GreaseLM needs an encoder that stops before its last layers"
        structure, tokens, token_width = self.structure(graphs, gates), text.tail.states, self.sizes.token
        h = first = self.embed(graphs, tokens.new_zeros(graphs.size, self.width))
        attention = []
        for number, layer in enumerate(self.layers):
            tokens = text.tail.run(number, tokens)
            h, alpha = layer(h, structure)
            attention.append(alpha)
            if self.exchange is not None:
                both = torch.cat([tokens[:, 0], h[graphs.concepts :]], dim=1)
                both = both + self.exchange(both) if self.residual else self.exchange(both)
                tokens = torch.cat([both[:, None, :token_width], tokens[:, 1:]], dim=1)
                h = torch.cat([h[: graphs.concepts], both[:, token_width:]])
        vector = torch.cat([text.tail.pool(tokens), text.vector[:, token_width:]], dim=1)
        return self.read_out(vector, graphs, gates, first, h, attention)
