"""The baseline that reads no graph."""

from pydantic import PositiveInt
from torch import Tensor, nn

from kgreason.graph.batch import GraphBatch
from kgreason.models.backbone import Backbone, Output
from kgreason.runs.schema import Dropout
from kgreason.runs.settings import Sizes
from kgreason.text.features import Text


class TextOnly(Backbone, name="text"):
    reads_graph = False
    reads_edges = False
    attention_note = "The text model reads no graph, so it has no attention over edges."

    def __init__(self, sizes: Sizes, *, width: PositiveInt = 64, dropout: Dropout = 0.2) -> None:
        super().__init__(sizes)
        self.width = width
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(sizes.text, width), nn.GELU(), nn.Linear(width, 1))

    def forward(self, text: Text, graphs: GraphBatch, gates: Tensor) -> Output:
        return Output(self.head(text.vector)[:, 0], text.vector.new_zeros(len(graphs.node_type), self.width))
