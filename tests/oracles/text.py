"""The text baseline: an MLP on t."""

from kgreason.models.backbone import Output


def forward(model, text, graphs, gates):
    return Output(model.head(text.vector)[:, 0], text.vector.new_zeros(len(graphs.node_type), model.width))
