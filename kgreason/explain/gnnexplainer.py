"""PyTorch Geometric's GNNExplainer (Ying et al. 2019) as a baseline, through a thin adapter over the gates."""

import threading

import numpy as np
import torch
from torch import Tensor
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.nn import MessagePassing

from kgreason.explain.scene import Floats, Gates, Scene, as_floats

# GNNExplainer draws its first mask from torch's global generator.
_seeding = threading.Lock()


class _Gated(MessagePassing):
    """PyG sets its mask on every MessagePassing module. This one hands it to the model as the triples' gates."""

    def __init__(self, scene: Scene, gates: Gates, triples: np.ndarray) -> None:
        super().__init__()
        self.scene, self.open = scene, scene.tensor(gates)
        self.row = torch.tensor(np.searchsorted(triples, scene.distinct).clip(max=len(triples) - 1)).to(
            self.open.device
        )

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        mask = self._edge_mask.sigmoid()[self.row] if self.explain else 1
        return self.scene.run(self.open * mask).logits[None]


def gnnexplainer_scores(scene: Scene, gates: Gates) -> Floats:
    """`[distinct triples]` the mask that it learns over the open ones, with PyG's default settings."""
    triples, first = np.unique(scene.distinct[gates], return_index=True)
    ends = torch.stack([scene.graphs.head, scene.graphs.tail])[:, np.flatnonzero(gates)[first]]
    explainer = Explainer(
        _Gated(scene, gates, triples),
        GNNExplainer(),
        explanation_type="model",
        edge_mask_type="object",
        model_config={"mode": "multiclass_classification", "task_level": "graph", "return_type": "raw"},
    )
    with _seeding, torch.random.fork_rng(), torch.enable_grad():
        torch.manual_seed(0)
        mask = explainer(scene.graphs.x, ends).edge_mask
    scores = np.zeros(len(scene.places))
    scores[triples] = as_floats(mask)
    return scores
