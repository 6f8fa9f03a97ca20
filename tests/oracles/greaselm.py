"""GreaseLM on the per-edge QA-GNN layers."""

import torch

from tests.oracles import qagnn

VARIANTS = [{"residual": False, "fused_layers": 3}, {"fusion": False}]


def forward(model, text, graphs, gates):
    tokens, side, attention = text.tail.states, qagnn.side_features(model, graphs), []
    h = first = qagnn.embed(model, graphs, tokens.new_zeros(graphs.size, model.width))
    for text_layer, graph_layer in zip(text.tail.layers, model.layers, strict=True):
        tokens = text_layer(tokens, text.tail.mask).clone()
        h, alpha = qagnn.step(model, graph_layer, h, side, graphs, gates)
        attention.append(alpha)
        if model.exchange:
            both, h = torch.cat([tokens[:, 0], h[graphs.concepts :]], dim=1), h.clone()
            mixed = model.exchange(both) + model.residual * both
            tokens[:, 0], h[graphs.concepts :] = mixed.split([tokens.shape[2], model.width], dim=1)
    t = torch.cat([(text.tail.pooling[:, :, None] * tokens).sum(1), text.vector[:, tokens.shape[2] :]], dim=1)
    return qagnn.read_out(model, t, graphs, gates, first, h, attention)
