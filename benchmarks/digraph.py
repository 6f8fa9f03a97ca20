"""InferEM's recursion against encoding the digraph of each source and sink alone, on CommonsenseQA's subgraphs."""

import numpy as np
import torch

from benchmarks.timing import Row, median_seconds
from kgreason.data.questions import load_questions
from kgreason.graph.batch import collate
from kgreason.graph.retrieval import retrieve
from kgreason.graph.sources import open_graph
from kgreason.graph.subgraphs import SIMILARITIES
from kgreason.models.backbones.inferem import InferEM
from kgreason.runs.settings import RetrievalSettings, Sizes
from kgreason.text.features import Text
from tests.oracles import inferem as oracle

QUESTIONS = 8


@torch.no_grad()
def run() -> list[Row]:
    subgraphs = retrieve(
        open_graph("conceptnet"), load_questions("csqa:dev").questions[:QUESTIONS], RetrievalSettings()
    )
    width = subgraphs.vectors.shape[1] + SIMILARITIES
    torch.manual_seed(0)
    model = InferEM(Sizes(text=width, token=width, concept=width, relations=len(subgraphs.relations))).eval()
    # Both sides take one subgraph at a time, so the gain is the recursion's and none of it is batching.
    inputs = []
    for index in range(len(subgraphs)):
        graphs = collate(subgraphs.take(np.array([index])))
        inputs.append((Text(torch.randn(1, width), torch.zeros(1)), graphs, torch.ones(len(graphs.head))))
    difference = max(float((model(*one).logits - oracle.forward(model, *one).logits).abs()) for one in inputs)
    return [
        Row(
            work=f"InferEM forward, {len(subgraphs)} subgraphs one by one, L = {len(model.layers)}",
            seconds=median_seconds(lambda: [model(*one) for one in inputs]),
            reference="each source and sink alone",
            reference_seconds=median_seconds(lambda: [oracle.forward(model, *one) for one in inputs], 3, 0),
            target="10x",
            remark=f"{len(subgraphs.triples):,} triples; logits differ by at most {difference:.0e}",
        )
    ]
