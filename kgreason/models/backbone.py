"""The contract between a graph encoder and everything else, and the registry of encoders."""

import importlib
import inspect
import pkgutil
from dataclasses import dataclass
from typing import ClassVar

import torch
from pydantic import ValidationError, create_model
from torch import Tensor, nn

from kgreason.errors import InputError
from kgreason.graph.batch import GraphBatch
from kgreason.models import backbones
from kgreason.runs.schema import Option, Settings, describe
from kgreason.runs.settings import Sizes
from kgreason.text.features import Text

_registry: dict[str, type["Backbone"]] = {}


@dataclass(frozen=True)
class Output:
    logits: Tensor  # [G]
    nodes: Tensor  # [N, width], which the selector reads
    attention: Tensor | None = None  # [L, E, H] on `GraphBatch.edges`; 0 where closed. See `attention_note`
    route_share: Tensor | None = None  # [L, E], each edge's share of all routes, where a model has routes


class Backbone(nn.Module):
    """Scores each subgraph given one gate in [0, 1] per triple. In evaluation, gate 0 equals deleting the triple.

    A subclass registers itself with `class Mine(Backbone, name="mine")`. Its constructor takes `Sizes` and then
    typed keyword-only options with defaults, which recipes set under `[backbones.mine]`.
    """

    name: ClassVar[str]
    reads_graph: ClassVar[bool] = True
    reads_edges: ClassVar[bool] = True
    attention_note: ClassVar[str]
    """For people: how the attention is normalised, or why there is none."""
    layered: ClassVar[bool] = False
    """Whether attention layer m is step m of a route that starts at the context node."""

    width: int
    hops: int = 0
    """The most triples that a chain of evidence can have in this model."""
    fused_layers: int = 0
    """How many of the text encoder's last layers it runs itself, through `Text.tail`."""
    message_only: bool = False
    """The IBKS paper's wording, as an ablation: a closed triple sends nothing but still counts in normalisers."""

    def __init_subclass__(cls, name: str | None = None) -> None:
        super().__init_subclass__()
        if name is not None:
            cls.name = name
            _registry[name] = cls

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes

    def forward(self, text: Text, graphs: GraphBatch, gates: Tensor) -> Output:
        raise NotImplementedError

    def counted(self, gates: Tensor) -> Tensor:
        """The gates as degrees, normalisers, reachability and pooling must see them."""
        return torch.ones_like(gates) if self.message_only else gates

    def decode(self, text: Text, graphs: GraphBatch, gates: Tensor) -> list[list[int]] | None:
        """A model's own best walk in each subgraph, as indices into `graphs.edges`, if it has a way to find one."""
        return None

    @classmethod
    def resolve(cls, options: dict[str, Option]) -> dict[str, Option]:
        """Check a recipe's options and add the defaults, so that a checkpoint never depends on later ones."""
        parameters = inspect.signature(cls.__init__).parameters.values()
        fields = {p.name: (p.annotation, p.default) for p in parameters if p.kind is p.KEYWORD_ONLY}
        try:
            return create_model(cls.name, __base__=Settings, **fields)(**options).model_dump()  # type: ignore[call-overload]
        except ValidationError as error:
            raise InputError(describe(error, f"backbones.{cls.name}.")) from None


def backbone_class(name: str) -> type[Backbone]:
    if name not in _registry and name not in registered():
        raise InputError(f"There is no model {name!r}. The models are {', '.join(registered())}.")
    return _registry[name]


def registered() -> list[str]:
    """Every backbone's name. A file in `backbones/` needs no other mention."""
    for module in pkgutil.iter_modules(backbones.__path__):
        importlib.import_module(f"{backbones.__name__}.{module.name}")
    return sorted(_registry)
