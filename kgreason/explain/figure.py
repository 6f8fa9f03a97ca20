"""A drawing of one or two explanations, as plain data for the dashboard and the exports. Units are pixels."""

from dataclasses import dataclass
from typing import Literal

from kgreason.explain.edits import Triple
from kgreason.explain.explanation import Status

Role = Literal["context", "question", "bridge", "answer", "gold", "predicted", "gold_predicted"]
Point = tuple[float, float]
FONT = "Helvetica, Arial, 'Liberation Sans', sans-serif"
NODE_FONT_SIZE = 12
EDGE_FONT_SIZE = 10


@dataclass(frozen=True)
class DrawnNode:
    """A box around (x, y), in the same place in every panel."""

    id: int
    name: str
    label: str
    """Wrapped with newlines, and shortened, to fit the box."""
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class DrawnEdge:
    """A quadratic curve from the head's centre, by `via`, to the tail's."""

    id: int
    """The same in every panel. Negative for a link from the Q node."""
    source: int
    target: int
    triple: Triple | None
    """None for a link from the Q node, which cannot be edited."""
    status: Status
    kept: bool
    in_chain: bool
    """On the top chain of the panel's predicted choice, or of the first drawn choice if that one is not drawn."""
    style: str
    """A key of `Palette.edges`. Draw it dashed unless it is `kept`."""
    width: float
    roundness: float
    """vis-network's `curvedCW` roundness, or `curvedCCW` if negative, which gives this `via`."""
    via: Point
    label_at: Point | None
    """Where the relation's name fits without covering a box or another name, for the edges that get one."""
    keep_probability: float | None
    attention: float | None
    effect: float | None
    tooltip: str
    """Plain text, with newlines."""


@dataclass(frozen=True)
class Panel:
    title: str
    roles: tuple[Role, ...]
    """By node id. Panels differ in their predicted answer."""
    edges: tuple[DrawnEdge, ...]
    """In painting order, the chain last."""


@dataclass(frozen=True)
class Figure:
    width: float
    height: float
    """Of one panel."""
    choices: tuple[int, ...]
    columns: tuple[tuple[str, float], ...]
    """Each column's heading and x."""
    nodes: tuple[DrawnNode, ...]
    panels: tuple[Panel, ...]
    shown: int
    total: int
    """Distinct triples."""
    width_note: str
    """What an edge's width stands for."""

    @property
    def caption(self) -> str:
        return f"Showing {self.shown:,} of {self.total:,} edges"
